"""Models that learn from histories that stay with their owners."""
