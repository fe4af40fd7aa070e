"""Rounds of federated training, for any model and wherever the clients are."""
