"""Federated training across real machines."""
