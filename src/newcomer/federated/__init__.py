"""Learning from histories that stay with their owners."""
