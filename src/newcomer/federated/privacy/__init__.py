"""Differential privacy for each user: clipping and noise, the accounts, and what is public."""
