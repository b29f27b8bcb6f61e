"""A belief and an aim joined for the rules: in general, and fused for speed in the common pairs."""
