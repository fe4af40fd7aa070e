"""These names have moved."""

from newcomer.numeric.topk import rank
from newcomer.numeric.topk import row_batches as blocks

__all__ = ["blocks", "rank"]
