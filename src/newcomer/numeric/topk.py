"""The best few of many scores."""

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.ids import MISSING


def top_k(scores: Floats, k: int) -> tuple[Ints, Floats]:
    """Each row's `k` best columns and their scores, best first, with ties in column order.

    A score of -inf rules a column out. Places that are left over hold `MISSING` and -inf.
    """
    rows, width = scores.shape
    k = min(k, width)
    if k == 0 or rows == 0:
        return np.zeros((rows, k), np.int64), np.zeros((rows, k), scores.dtype)
    threshold = np.partition(scores, width - k, axis=1)[:, width - k, np.newaxis]
    chosen = scores >= threshold
    crowded = np.flatnonzero(np.count_nonzero(chosen, axis=1) > k)
    if len(crowded):
        tied = scores[crowded] == threshold[crowded]
        room = k - np.count_nonzero(chosen[crowded] & ~tied, axis=1, keepdims=True)
        chosen[crowded] &= ~tied | (np.cumsum(tied, axis=1) <= room)
    columns = (np.flatnonzero(chosen) % width).reshape(rows, k)
    best = np.take_along_axis(scores, columns, axis=1)
    order = np.argsort(-best, axis=1, kind="stable")
    columns, best = np.take_along_axis(columns, order, 1), np.take_along_axis(best, order, 1)
    return np.where(best == -np.inf, MISSING, columns), best
