"""How each aim's findings are put in words and pictures, one file an aim."""
