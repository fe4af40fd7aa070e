"""Held-out people play newcomers: part of a history is shown, and the rest is wanted."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.models.blend.panel import Panel
from newcomer.models.blend.shortlist import shortlist
from newcomer.training.metrics import ideal_dcg

WIDTH = 128
_LIST_LENGTH = 20
# How often a rehearsal shows nothing, a few clicks, and most of a history.
_KINDS, _FEW_CLICKS, _MOST = (0.04, 0.58, 0.38), 15, (0.5, 1.0)
_ANONYMOUS = 0.1
# Likes that come with times are the start of a history. Those without are often favourites that
# someone named, from anywhere in it. How often there are no times, and each kind is scattered:
_UNTIMED, _SCATTERED = 0.3, (0.05, 0.7)
# Most people cannot have met an arrival yet, so they want it wherever it lies in their history.
_MET_ARRIVALS = 0.25
# How often a list is also made among new items, under a filter passing a tenth, and with repeats.
_AMONG_NEW, _FILTERED, _PASSING, _REPEATING = 0.6, 0.15, 0.1, 0.3


class Rehearsals(NamedTuple):
    """A shortlist in each row. `gains` are what its items would add to NDCG in the first place."""

    features: Floats
    context: Floats
    gains: Floats
    allowed: Mask


def rehearse(
    panel: Panel, people: Profiles, arrivals: Ints, rng: np.random.Generator
) -> Iterator[Rehearsals]:
    """Of the items with no likes, only the `arrivals` take part. Nobody wants the others."""
    shown, wanted = _cut(people.where(people.opinions == LIKE), panel, rng)
    hearing = panel.hear_among(shown, arrivals, WIDTH)[0]
    columns, rough, count = hearing.columns, hearing.rough(), len(hearing.columns)
    # The last column takes the items that were not heard.
    wants, flags = np.zeros((len(people), count + 1), np.float32), np.zeros(count + 1, bool)
    wants[wanted.likes.people, columns.find(wanted.likes.items)] = 1
    flags[columns.find(arrivals)] = True
    wants, placed = wants[:, :-1], columns.of(panel.placed)
    offered = np.tile(placed | flags[:-1], (len(people), 1))
    unmet = offered.copy()
    unmet[shown.people, columns.find(shown.items)] = False
    pools = [
        (1.0, unmet),
        (_AMONG_NEW, unmet & ~placed),
        (_FILTERED, unmet & (rng.random(count) < _PASSING)),
        (_REPEATING * ("habits" in panel.signals), offered),
    ]
    for share, pool in pools:
        totals = np.count_nonzero(wants * pool, axis=1)
        rows = np.flatnonzero((totals > 0) & (rng.random(len(pool)) < share))
        items = shortlist(np.where(pool[rows], rough[rows], -np.inf), placed, WIDTH)
        cells = (rows[:, np.newaxis], items)
        gains = wants[cells] * pool[cells] / ideal_dcg(totals[rows], _LIST_LENGTH)[:, np.newaxis]
        features, context = hearing.features(items, rows).astype("f2"), hearing.context[rows]
        lessons = Rehearsals(features, context, gains.astype("f4"), pool[cells])
        yield Rehearsals._make(part[gains.any(axis=1)] for part in lessons)


def _cut(likes: Profiles, panel: Panel, rng: np.random.Generator) -> tuple[Profiles, Profiles]:
    count, people, lengths = len(likes), likes.people, likes.lengths
    few = np.minimum(lengths, _FEW_CLICKS) ** rng.random(count)
    choices = [np.zeros(count), few, lengths * rng.uniform(*_MOST, count)]
    cuts = np.choose(rng.choice(len(_KINDS), count, p=_KINDS), choices).astype(np.int64)
    untimed = rng.random(count) < _UNTIMED
    scattered = rng.random(count) < np.where(untimed, _SCATTERED[1], _SCATTERED[0])
    # Half of those name well-known items first.
    fame = np.arcsinh(panel.standing[likes.items]) * (rng.random(count) < 0.5)[people]
    lots = rng.gumbel(size=len(people)) + 1.5 * fame
    places = np.empty_like(people)
    places[np.lexsort((-lots, people))] = likes.places
    shown = np.where(scattered[people], places, likes.places) < cuts[people]
    shown &= panel.placed[likes.items] | (rng.random(count) < _MET_ARRIVALS)[people]
    likes = replace(likes, times=np.where(untimed[people], np.nan, likes.times))
    described = np.where(rng.random(count) < _ANONYMOUS, MISSING, np.arange(count))
    visitors = replace(likes.where(shown), attributes=likes.attributes.take(described))
    return visitors, likes.where(~shown)
