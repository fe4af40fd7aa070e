"""What follows what in people's histories.

The sums for all pairs of items may not fit in memory. So a task takes a block of items, adds up
their rows over all the shards, and keeps the strongest of each row.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, starts_of
from newcomer.core.scratch import Kept
from newcomer.core.shards import Shards
from newcomer.models.blend.likes import ItemTotals, Likes
from newcomer.models.live.votes import greatest
from newcomer.numeric.jit import kernel

# An item up to so many steps after another follows it, by this much less for each step.
_STEPS, _FADING, _BACKWARD, _SHRINKAGE = 10, 0.8, 0.3, 10
_SHARES = (_FADING ** np.abs(np.r_[-_STEPS : _STEPS + 1])).astype(np.float32)
_SHARES[: _STEPS + 1] *= _BACKWARD
# A block has so many sums at most, for each event that a task may hold.
_CELLS_AN_EVENT = 16


def follows(likes: Shards[Likes], totals: ItemTotals, kept: int) -> sparse.csr_array:
    """Items × items, with the `kept` greatest of each row."""
    count, workers = len(totals.fans), likes.workers
    cells = starts_of(np.minimum(2 * _STEPS * totals.fans, count * len(likes.parts)))
    cuts = cells.searchsorted(np.arange(0, cells[-1], _CELLS_AN_EVENT * workers.events))
    ends = np.unique([0, *cuts, count]).tolist()
    blocks = [(first, end, int(cells[end] - cells[first])) for first, end in pairwise(ends)]
    scales = ((totals.fans + _SHRINKAGE) ** -0.5).astype(np.float32)
    rows = workers.map(partial(_block, likes.parts, scales, kept), blocks)
    return sparse.csr_array(sparse.vstack([*rows], "csr"))


def _block(
    shards: Sequence[Kept[Likes]], scales: Floats, kept: int, block: tuple[int, int, int]
) -> sparse.csr_array:
    """The rows from `first` to `end`, for which the shards have up to `room` sums in all."""
    first, end, room = block
    sums, others = np.empty(room + 1, np.float32), np.empty(room + 1, np.int32)
    spans, filled = np.zeros((len(shards), end - first + 1), np.int64), 0
    for shard, ends in zip(shards, spans, strict=True):
        likes, ends[0] = shard.get(), filled
        by_item = likes.fans.indptr[first : end + 1], likes.fans.indices, likes.events
        _add_up_steps(
            likes.starts,
            likes.items,
            likes.weights,
            *by_item,
            np.zeros_like(scales),
            ends,
            others,
            sums,
        )
        filled = ends[-1]
    found, weights = np.zeros((end - first, kept), np.int32), np.zeros((end - first, kept), "f4")
    _keep_strongest(spans, others, sums, np.sqrt(scales), found, weights)
    weights *= scales[first:end, np.newaxis]
    starts = starts_of(np.count_nonzero(weights, axis=1)).astype(np.int32)
    shape = end - first, len(scales)
    return sparse.csr_array((weights[weights > 0], found[weights > 0], starts), shape)


@kernel()
def _add_up_steps(
    starts: Ints,
    items: Ints,
    amounts: Floats,
    bounds: Ints,
    fans: Ints,
    events: Ints,
    totals: Floats,
    ends: Ints,
    others: Ints,
    sums: Floats,
) -> None:
    """The statistic: one shard's sparse rows, written from `ends[0]` on."""
    found = np.uint64(ends[0])
    for row in range(len(bounds) - 1):
        for cell in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            event, person = events[cell], fans[cell]
            first, end = (
                max(starts[person], event - _STEPS),
                min(starts[person + 1], event + _STEPS + 1),
            )
            for other in range(first, end):
                if other != event:
                    others[found] = item = np.uint32(items[np.uint64(other)])
                    found += np.uint64(totals[item] == 0)
                    totals[item] += (
                        _SHARES[np.uint64(other - event + _STEPS)] * amounts[np.uint64(other)]
                    )
        for n in range(np.uint64(ends[row]), found):
            item = np.uint32(others[n])
            sums[n], totals[item] = totals[item], 0
        ends[row + 1] = found


@kernel()
def _keep_strongest(
    spans: Ints, others: Ints, terms: Floats, scales: Floats, found: Ints, weights: Floats
) -> None:
    totals, touched = np.zeros(len(scales), np.float32), np.empty(len(scales) + 1, np.uint32)
    for row in range(len(found)):
        count = np.uint64(0)
        for shard in range(len(spans)):
            for cell in range(np.uint64(spans[shard, row]), np.uint64(spans[shard, row + 1])):
                touched[count] = other = np.uint32(others[cell])
                count += np.uint64(totals[other] == 0)
                totals[other] += terms[cell]
        sums = np.empty(count, np.float32)
        for n in range(count):
            sums[n], totals[touched[n]] = totals[touched[n]] * scales[touched[n]], 0
        for place, n in enumerate(greatest(sums, found.shape[1])):
            found[row, place], weights[row, place] = touched[n], sums[n]
