"""Tables, LaTeX and pictures. Those of results take plain values, so stored ones show alike."""
