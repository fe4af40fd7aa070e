"""The best few of many scores."""

import heapq

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.core.ids import MISSING


def top_k(scores: Floats, k: int) -> tuple[Ints, Floats]:
    """Each row's `k` best columns and their scores, best first, with ties in column order.

    A score of -inf rules a column out. Places that are left over hold `MISSING` and -inf.
    """
    shape = (len(scores), min(k, scores.shape[1]))
    columns, best = np.empty(shape, np.int64), np.empty(shape, scores.dtype)
    if columns.size:
        _select(np.ascontiguousarray(scores), columns, best)
    return columns, best


@njit(cache=True, nogil=True)
def _select(scores: Floats, columns: Ints, best: Floats) -> None:
    """Few scores beat a heap's least. NumPy's partition is slower, and much slower among ties."""
    for row in range(len(scores)):
        heap, least = [(-np.inf, -MISSING)] * best.shape[1], -np.inf
        for column, score in enumerate(scores[row]):
            if score > least:
                heapq.heapreplace(heap, (np.float64(score), -column))
                least = heap[0][0]
        for place in range(len(heap) - 1, -1, -1):
            best[row, place], negated = heapq.heappop(heap)
            columns[row, place] = -negated
