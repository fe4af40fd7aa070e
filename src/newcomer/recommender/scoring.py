"""Scores for many people or items, a block at a time and with progress."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit
from numba.extending import register_jitable

from newcomer.core.arrays import Flags, Floats, Ints, starts_of, take_rows
from newcomer.core.ids import MISSING
from newcomer.core.memory import Need
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.models.closed import LAST
from newcomer.training.ranking import blocks, rank

# A mean and a spread over this many items are within a few hundredths of a spread of the true ones.
_REFERENCE_ITEMS = 2000
_SAMPLED_ITEMS = 50
_FEW_PEOPLE = 16
# An item and its score, and their row of a table.
_PLACE_BYTES = 20
STRANGER = Profiles.liking([[]])

# `rank`, once it has its scorer.
Ranker = Callable[[Profiles, Ints, int], tuple[Ints, Floats]]


def best_items(ranker: Ranker, profiles: Profiles, items: Ints, k: int) -> tuple[Ints, Floats]:
    """What the ranker gives, with progress."""
    if len(profiles) <= _FEW_PEOPLE:
        return ranker(profiles, items, k)
    shape = (len(profiles), min(k, len(items)))
    need = Need(_PLACE_BYTES * shape[0] * shape[1], "Lower k, or ask for fewer lists at a time.")
    need.check(f"making {shape[0]:,} lists of {shape[1]:,} items")
    lists, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for rows in _tracked("Making lists", len(profiles), len(items)):
        lists[rows], scores[rows] = ranker(profiles.take(rows), items, k)
    return lists, scores


@register_jitable
def rounding(scores: Floats) -> Floats:
    """How far two computations of the same score may differ."""
    return 1e-5 + 1e-4 * np.abs(scores)


@njit(cache=True, nogil=True)
def unlike(usual: Floats, lists: Ints, scores: Floats) -> Flags:
    """Which lists have scores that differ from the items' `usual` ones by more than rounding."""
    differs = np.zeros(len(lists), np.bool_)
    for (row, place), item in np.ndenumerate(lists):
        if item != MISSING:
            score = scores[row, place]
            differs[row] |= abs(score - usual[item]) > rounding(score)
    return differs


def unlike_elsewhere(scorer: Scorer, usual: Floats, people: Profiles, items: Ints) -> Flags:
    """As `unlike`, for a few of the `items` that each has not met.

    Where scores are relative to a person's best, evidence may only show in what it left out.
    """
    sample = items[_reference_items(len(items), _SAMPLED_ITEMS)]
    differs = np.zeros(len(people), bool)
    for rows in blocks(len(people), len(usual)):
        some = people.take(rows)
        differs[rows] = unlike(usual, *rank(scorer, some, sample, len(sample)))
    return differs


def baseless(lists: Ints, scores: Floats) -> Flags:
    """Which lists of similar items are mere filler: all ranked last, or all with nothing shared."""
    filler = (scores <= LAST) | (scores == 0)
    return np.asarray((lists != MISSING).any(axis=1) & filler.all(axis=1))


@dataclass(frozen=True, eq=False)
class Likeness(Scorer):
    """Takes each profile's one item for a source, so that `similar` is ranked like any score."""

    scorer: Scorer

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return self.scorer.similar(profiles.items, items)


def standard_scores(scorer: Scorer, profiles: Profiles, item: int, item_count: int) -> Floats:
    """How far the item stands above each person's mean score, in their standard deviations.

    Raw scores would favour those who score everything highly, such as people with long histories.
    It is -inf where the model can only rank the item last.
    """
    items = np.append(_reference_items(item_count), item)
    standard = np.empty(len(profiles), np.float32)
    for rows in _tracked("Scoring people", len(profiles), len(items)):
        scores = np.ma.masked_less_equal(scorer.score(profiles.take(rows), items), LAST)
        usual = scores[:, :-1].astype(np.float64)
        # Division masks the people who give every item the same score.
        above = ((scores[:, -1] - usual.mean(axis=1)) / usual.std(axis=1)).filled(0)
        standard[rows] = np.where(np.ma.getmaskarray(scores)[:, -1], -np.inf, above)
    return standard


def pair_scores(
    scorer: Scorer, profiles: Profiles, people: Ints, items: Ints, item_count: int
) -> Floats:
    """The score of `items[n]` for `people[n]`. A `MISSING` item gets the person's mean score."""
    asked, people = np.unique(people, return_inverse=True)
    by_person = np.argsort(people, kind="stable")
    starts = starts_of(np.bincount(people, minlength=len(asked)))
    scores = np.empty(len(items), np.float32)
    for rows in _tracked("Predicting", len(asked), item_count):
        block, pairs = profiles.take(asked[rows]), by_person[take_rows(starts, rows)[1]]
        known, unknown = pairs[items[pairs] != MISSING], pairs[items[pairs] == MISSING]
        wanted, columns = np.unique(items[known], return_inverse=True)
        scores[known] = scorer.score(block, wanted)[people[known] - rows[0], columns]
        if len(unknown):
            means = scorer.score(block, _reference_items(item_count)).mean(axis=1)
            scores[unknown] = means[people[unknown] - rows[0]]
    return scores


def _reference_items(item_count: int, most: int = _REFERENCE_ITEMS) -> Ints:
    size = min(item_count, most)
    return np.sort(np.random.default_rng(0).choice(item_count, size, replace=False))


def _tracked(description: str, rows: int, columns: int) -> Iterator[Ints]:
    with progress(description, rows, "row") as bar:
        for block in blocks(rows, columns):
            yield block
            bar.update(len(block))
