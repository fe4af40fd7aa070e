"""Inductive collaborative filtering: a newcomer is a mixture of well-known users."""
