"""The first stage: the few items that are worth the ranker's time."""

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints, Mask

# Items with no likes at the fit lack some sources, so one place in so many is kept for them.
_KEPT_FOR_NEW = 8


def candidates(retrieval: Floats, allowed: Mask, fitted: Mask, count: int) -> Ints:
    """Up to `count` of the `allowed` items, by their first-stage scores."""
    is_new = allowed.copy()
    is_new[: len(fitted)] &= ~fitted
    if not is_new.any():
        return best(retrieval, allowed, count)
    new, rest = best(retrieval, is_new, count // _KEPT_FOR_NEW), allowed.copy()
    rest[new] = False
    return np.concatenate((best(retrieval, rest, count - len(new)), new))


@njit(cache=True, nogil=True)
def best(scores: Floats, allowed: Mask, count: int) -> Ints:
    """The `count` greatest of the allowed, in ascending places. Of equals, the first are taken."""
    places, found = np.empty(len(allowed) + 1, np.int32), 0
    values = np.empty(len(allowed) + 1, np.float32)
    low, high, above_high = np.float32(0), np.float32(0), 0
    for place in range(len(allowed)):
        places[found], values[found] = place, scores[place]
        low, high = min(low, scores[place] - np.float32(1)), max(high, scores[place])
        found += allowed[place]
    if found <= count or count == 0:
        return places[: min(found, count)]
    # Halve a range that holds the last place. Counting is quicker than sorting.
    for _ in range(40):
        middle, above = (low + high) * np.float32(0.5), 0
        for n in range(found):
            above += values[n] > middle
        if above <= count:
            high, above_high = middle, above
            if above == count:
                break
        else:
            low, kept = middle, 0
            for n in range(found):
                places[kept], values[kept] = places[n], values[n]
                kept += values[n] > low
            found = kept
    ties, kept = count - above_high, 0
    for n in range(found):
        is_tie = values[n] <= high and ties > 0
        places[kept] = places[n]
        kept, ties = kept + (values[n] > high or is_tie), ties - is_tie
    return places[:kept]
