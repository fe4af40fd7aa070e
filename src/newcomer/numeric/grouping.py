"""Sorting and numbering small whole numbers in linear time."""

import numpy as np
from numba import njit

from newcomer.core.arrays import Ints


@njit(cache=True, nogil=True)
def group(keys: Ints, count: int) -> tuple[Ints, Ints]:
    """The start of each of `count` keys' rows, and the stable order that sorts `keys`."""
    starts = np.zeros(count + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    starts = np.cumsum(starts)
    free, order = starts.copy(), np.empty(len(keys), np.int32)
    for place, key in enumerate(keys):
        order[free[key]] = place
        free[key] += 1
    return starts, order


@njit(cache=True, nogil=True)
def number_pairs(starts: Ints, order: Ints, members: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """Number the distinct pairs of a `group` and one of `count` members, group after group.

    Returns where each group's pairs start, each pair's member, and each place's pair.
    """
    pair_starts, latest = np.zeros_like(starts), np.full(count, -1, np.int64)
    pair_members, pairs = np.empty(len(order), np.int64), np.empty(len(order), np.int32)
    total = 0
    for key in range(len(starts) - 1):
        for place in order[starts[key] : starts[key + 1]]:
            member = members[place]
            if latest[member] < pair_starts[key]:
                latest[member], pair_members[total] = total, member
                total += 1
            pairs[place] = latest[member]
        pair_starts[key + 1] = total
    return pair_starts, pair_members[:total].copy(), pairs
