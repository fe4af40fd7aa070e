"""Alternating least squares, for likes and for ratings."""
