"""The few items that are worth the ranker's time."""

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask

# Items with no likes lack most signals, so one place in so many is kept for the best of them.
_KEPT_FOR_UNPLACED = 8
_HEAD_START = 1e3


def shortlist(rough: Floats, placed: Mask, size: int) -> Ints:
    """Each row's best columns, in no order."""
    unplaced = np.flatnonzero(~placed)
    if len(unplaced) and rough.shape[1] > size:
        rough, kept = rough.copy(), best(rough[:, unplaced], size // _KEPT_FOR_UNPLACED)
        rough[np.arange(len(rough))[:, np.newaxis], unplaced[kept]] += _HEAD_START
    return best(rough, size)


def best(scores: Floats, size: int) -> Ints:
    if scores.shape[1] <= size:
        return np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    return np.argpartition(scores, -size, axis=1)[:, -size:]
