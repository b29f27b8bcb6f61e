"""Information in nats, for posteriors that have no closed form for it."""
