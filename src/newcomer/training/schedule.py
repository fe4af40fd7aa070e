"""These names have moved."""

from newcomer.training.run import GradientModel

__all__ = ["GradientModel"]
