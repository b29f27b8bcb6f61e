"""Pictures of results, drawn from their plain values."""
