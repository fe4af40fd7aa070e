"""These names have moved."""

from newcomer.training.run import tensors_on

__all__ = ["tensors_on"]
