"""These names have moved."""

from newcomer.numeric.topk import LAST

__all__ = ["LAST"]
