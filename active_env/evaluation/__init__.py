"""Comparing agents: `evaluate`, `diagnose`, the benchmark and learning curves."""
