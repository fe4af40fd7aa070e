"""Unsupervised GraphSAGE on the knowledge graph."""
