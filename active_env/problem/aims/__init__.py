"""What the readings are for: the posterior cost, the final decision and its real loss."""
