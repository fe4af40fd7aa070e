"""FR-CSU: personalised federated recommendation for cold-start users."""
