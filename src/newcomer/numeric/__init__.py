"""Kernels and other array work that knows nothing of any model."""
