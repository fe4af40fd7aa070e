"""Best-first lists for many people, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.core.scorer import Scorer
from newcomer.numeric.topk import top_k

_SCORES_AT_ONCE = 4_000_000
_PEOPLE_AT_ONCE = 2048


def blocks(rows: int, columns: int) -> Iterator[Ints]:
    """Runs of rows, few enough that their scores for all the columns are a small array."""
    step = min(max(_SCORES_AT_ONCE // max(columns, 1), 1), _PEOPLE_AT_ONCE)
    for start in range(0, rows, step):
        yield np.arange(start, min(start + step, rows))


def rank(
    scorer: Scorer, profiles: Profiles, items: Ints, k: int, *, repeats: bool = False
) -> tuple[Ints, Floats]:
    """Each person's `k` best of the ascending `items`, and the scores, padded as `top_k` pads.

    What a person has met is left out. With `repeats`, what they liked may come again.
    """

    def best_for(people: Profiles) -> tuple[Ints, Floats]:
        barred = _cells(_not_liked(people) if repeats else people, items)
        columns, best = top_k(scorer.shortlisted(people, items, barred, k), k)
        chosen = items[columns].astype(np.int32)
        chosen[columns == MISSING] = MISSING
        return chosen, best.astype(np.float32, copy=False)

    if len(profiles) == 1 and len(items):
        return best_for(profiles)
    shape = (len(profiles), min(k, len(items)))
    lists, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
    if len(items):
        for rows in blocks(len(profiles), len(items)):
            people = profiles if len(rows) == len(profiles) else profiles.take(rows)
            lists[rows], scores[rows] = best_for(people)
    return lists, scores


def _not_liked(profiles: Profiles) -> Profiles:
    latest = profiles.distinct()
    return latest.where(latest.opinions != LIKE)


def _cells(met: Profiles, items: Ints) -> tuple[Ints, Ints]:
    if len(met.items) <= len(items):
        columns = items.searchsorted(met.items)
    else:
        # Searching once for each item is less work than once for each event.
        columns = items.searchsorted(np.arange(met.items.max() + 1))[met.items]
    listed = items.take(columns, mode="clip") == met.items
    return met.people[listed], columns[listed]
