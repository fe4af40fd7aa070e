"""These names have moved."""

from newcomer.training.run import launched_group as launched

__all__ = ["launched"]
