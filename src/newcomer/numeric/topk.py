"""The best few of many scores, and best-first lists for many people in bounded memory."""

import heapq
from collections.abc import Iterator

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING
from newcomer.core.profiles import BROWSING, EventKind, Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.core.scorer import Scorer

# The score of an item that a model cannot score. A constant, so it depends on no other candidate.
LAST = -1e6

_SCORES_AT_ONCE, _PEOPLE_AT_ONCE = 4_000_000, 2048
_IS_BROWSING = np.isin(np.arange(len(EventKind)), BROWSING)


def rank(
    scorer: Scorer,
    profiles: Profiles,
    items: Ints,
    k: int,
    *,
    repeats: bool = False,
    browsed: bool = False,
) -> tuple[Ints, Floats]:
    """Each person's `k` best of the ascending `items`, and the scores, padded as `top_k` pads.

    What a person has seen is left out. With `repeats`, what they liked may come again, and with
    `browsed`, what they only viewed, clicked or put in the cart.
    """

    def best_for(people: Profiles) -> tuple[Ints, Floats]:
        seen = _cells(left_out(people, repeats=repeats, browsed=browsed), items)
        columns, best = top_k(scorer.shortlisted(people, items, seen, k), k)
        chosen = items[columns].astype(np.int32)
        chosen[columns == MISSING] = MISSING
        return chosen, best.astype(np.float32, copy=False)

    if len(profiles) == 1 and len(items):  # Batching would add a sixth to one list of `als`.
        return best_for(profiles)
    shape = (len(profiles), min(k, len(items)))
    lists, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
    if len(items):
        for rows in row_batches(len(profiles), len(items)):
            people = profiles if len(rows) == len(profiles) else profiles.take(rows)
            lists[rows], scores[rows] = best_for(people)
    return lists, scores


def left_out(profiles: Profiles, *, repeats: bool = False, browsed: bool = True) -> Profiles:
    """The events that keep an item out of a list. The flags say what may come again."""
    if browsed and np.count_nonzero(profiles.kinds):
        profiles = profiles.where(~_IS_BROWSING[profiles.kinds] | (profiles.opinions == DISLIKE))
    if repeats:
        profiles = profiles.distinct()
        return profiles.where(profiles.opinions != LIKE)
    return profiles


def row_batches(rows: int, columns: int) -> Iterator[Ints]:
    """Runs of rows, few enough that their scores for all the columns are a small array."""
    step = min(max(_SCORES_AT_ONCE // max(columns, 1), 1), _PEOPLE_AT_ONCE)
    for start in range(0, rows, step):
        yield np.arange(start, min(start + step, rows))


def top_k(scores: Floats, k: int) -> tuple[Ints, Floats]:
    """Each row's `k` best columns and their scores, best first, with ties in column order.

    A score of -inf rules a column out. Places that are left over hold `MISSING` and -inf.
    """
    shape = (len(scores), min(k, scores.shape[1]))
    columns, best = np.empty(shape, np.int64), np.empty(shape, scores.dtype)
    if columns.size:
        _select(np.ascontiguousarray(scores), columns, best)
    return columns, best


def _cells(seen: Profiles, items: Ints) -> tuple[Ints, Ints]:
    if len(seen.items) <= len(items):
        columns = items.searchsorted(seen.items)
    else:
        # Searching once for each item is less work than once for each event.
        columns = items.searchsorted(np.arange(seen.items.max() + 1))[seen.items]
    listed = items.take(columns, mode="clip") == seen.items
    return seen.people[listed], columns[listed]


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
