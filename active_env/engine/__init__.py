"""The rules of an episode over a batch, and what agents may know of it."""
