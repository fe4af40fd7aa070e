"""Federated models. Only training imports PyTorch, so a client can score without it."""
