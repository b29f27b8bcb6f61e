"""Episodes on the members of a family: a batch that mixes them, and one member after another."""
