"""Retrieve, extract and rank: the stages that belong to the model.

A plain model is its own retriever and ranker. One with two stages does all three in
`Scorer.shortlisted`, below this package, because its ranker is trained through the same code.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from numba.extending import register_jitable

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING
from newcomer.core.memory import MemoryEstimate
from newcomer.core.profiles import STRANGER
from newcomer.core.progress import progress
from newcomer.numeric import topk
from newcomer.recommender.context import ModelContext
from newcomer.recommender.resolve import ResolvedQuery

# An item and its score, and their row of a table.
_PLACE_BYTES = 20
_ITEMS_TO_COMPARE = 50


def rank(query: ResolvedQuery) -> tuple[Ints, Floats]:
    """A row of each person's best items, and of their scores."""
    if len(query.people) == 1:
        return best_of(query, query.items, query.k)
    items, scores = zip(*(best_of(b, b.items, b.k) for b in in_batches(query)), strict=True)
    return np.concatenate(items), np.concatenate(scores)


def best_of(query: ResolvedQuery, items: Ints, k: int) -> tuple[Ints, Floats]:
    """Without what each person has, or dislikes."""
    repeats = query.options.repeats
    return topk.rank(query.scorer, query.people, items, k, repeats=repeats, browsed=True)


def in_batches(query: ResolvedQuery) -> Iterator[ResolvedQuery]:
    """The query for as many people at a time as can be scored at once."""
    count, length = len(query.people), min(query.k, len(query.items))
    if count == 1 or len([*topk.row_batches(count, len(query.items))]) <= 1:
        yield query
        return
    need = MemoryEstimate(
        _PLACE_BYTES * count * length, "Lower k, or ask for fewer lists at a time."
    )
    need.check(f"making {count:,} lists of {length:,} items")
    for rows in with_progress("Making lists", count, len(query.items)):
        yield query._replace(people=query.people.take(rows))


def with_progress(description: str, rows: int, columns: int) -> Iterator[Ints]:
    with progress(description, rows, "row") as bar:
        for batch in topk.row_batches(rows, columns):
            yield batch
            bar.update(len(batch))


def are_personal(context: ModelContext, query: ResolvedQuery, items: Ints, scores: Floats) -> Mask:
    """Which lists have other scores than a stranger would get, or items that are due."""
    model, people = context.model, query.people
    if query.personal is not None or people is STRANGER:
        return np.full(len(items), bool(query.personal))
    if model.live:
        # A stranger's scores change with each event, and would cost more than the list.
        personal = people.lengths > 0 if model.personal else np.zeros(len(items), bool)
    else:
        personal = _differ(context.stranger_scores, items, scores)
    if np.count_nonzero(personal) == len(personal):
        return personal
    if query.rules is not None and query.rules.due_first:
        personal[people.people[(items[people.people] == np.c_[people.items]).any(axis=1)]] = True
    if not (model.personal or model.reads_user_attributes):
        return personal
    # Where scores are relative to a person's best, evidence may only show in what it left out.
    cells = (column.codes != MISSING for column in people.attributes.columns.values())
    unsure = np.flatnonzero(~personal & np.any([people.lengths > 0, *cells], axis=0))
    if len(unsure) and len(query.items):
        others = query.items[fixed_sample(len(query.items), _ITEMS_TO_COMPARE)]
        usual = np.zeros(len(context.catalog), np.float32)
        usual[others] = query.scorer.score(STRANGER, others)[0]
        for rows in topk.row_batches(len(unsure), len(context.catalog)):
            ranked = topk.rank(query.scorer, people.take(unsure[rows]), others, len(others))
            personal[unsure[rows]] = _differ(usual, *ranked)
    return personal


@njit(cache=True, nogil=True)
def _differ(stranger_scores: Floats, items: Ints, scores: Floats) -> Mask:
    """Compiled, as NumPy would add 8% to the time of a small model's list."""
    differs = np.zeros(len(items), np.bool_)
    for (row, place), item in np.ndenumerate(items):
        if item != MISSING:
            score = scores[row, place]
            differs[row] |= abs(score - stranger_scores[item]) > rounding(score)
    return differs


@register_jitable
def rounding(scores: Floats) -> Floats:
    """How far two computations of the same score may differ."""
    return 1e-5 + 1e-4 * np.abs(scores)


def fixed_sample(count: int, most: int) -> Ints:
    """Up to `most` of the numbers below `count`, in ascending order, and always the same."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
