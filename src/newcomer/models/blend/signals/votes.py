"""Each liked item votes for others: by EASE, by cosine, and by what tends to come soon after."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.signal import (
    Call,
    Material,
    Signal,
    affordable,
    compact,
    strongest,
)
from newcomer.models.collaborative import ItemWeightsScorer, TrainedItems
from newcomer.models.ease import DENSE_ITEMS, ease_weights, largest
from newcomer.models.knn import Knn

_EASE_ITEMS, _NEIGHBOURS = 15_000, 300
_FEWEST_NEIGHBOURS, _CELLS = 30, 3e7
_LIKES_AT_ONCE = 500_000
# An item up to so many steps after another follows it, by this much less for each step.
_STEPS, _FADING = 10, 0.8
_BACKWARD, _SHRINKAGE = 0.3, 10


@dataclass(frozen=True, eq=False)
class Votes(Signal):
    """`weights[i, j]` is what liking i says for j, in each of the first so many `memories`."""

    name: str
    weights: Floats | sparse.csr_array
    memories: int

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        evidence.voters[self.name] = self.weights
        return named(self.name, evidence.votes(self.weights, self.memories))

    def nominees(self, evidence: Evidence, call: Call) -> list[Ints]:
        return [call.most_voted(evidence.weights[min(self.memories, 2)], self.weights)]


def ease(material: Material) -> Signal | None:
    likes, count = material.dataset.profiles.likes, len(material.dataset.catalog)
    if not len(likes.items):
        return None
    placed = TrainedItems.of(likes, _EASE_ITEMS)
    weights = ease_weights(placed.matrix(likes), penalty=1.0)
    if count > DENSE_ITEMS or material.large:
        return Votes("ease", _by_item(largest(weights, _NEIGHBOURS), placed, count), 2)
    items, square = np.flatnonzero(placed.columns >= 0), np.zeros((count, count), np.float32)
    square[np.ix_(items, items)] = weights
    return Votes("ease", square, 2)


def knn(material: Material) -> Signal | None:
    scorer = Knn(neighbours=_neighbours(material)).fit(material.dataset)
    if not isinstance(scorer, ItemWeightsScorer):
        return None
    return Votes("knn", _by_item(scorer.weights, scorer.trained, len(material.dataset.catalog)), 1)


def order(material: Material) -> Signal | None:
    likes, counts = material.dataset.profiles.likes, material.dataset.like_counts()
    if not (likes.lengths >= 2).any():
        return None
    scales, parts = (counts + _SHRINKAGE) ** -0.5, []
    runs = counts.cumsum() // _LIKES_AT_ONCE
    for items in np.split(np.arange(len(counts)), np.flatnonzero(np.diff(runs)) + 1):
        weights = _follows(likes, items, len(counts)) * scales[items, np.newaxis] * scales**0.5
        parts.append(strongest(compact(weights), _neighbours(material)))
    return Votes("order", compact(sparse.vstack(parts)), 3)


def _follows(likes: Profiles, items: Ints, count: int) -> sparse.csr_array:
    """For a run of `items`: how closely each item came after them, or before."""
    events = np.flatnonzero((likes.items >= items[0]) & (likes.items <= items[-1]))[:, np.newaxis]
    people = likes.starts.searchsorted(events, side="right") - 1
    steps = np.r_[-_STEPS:0, 1 : _STEPS + 1]
    others = events + steps
    rows, columns = np.nonzero(
        (others >= likes.starts[people]) & (others < likes.starts[people + 1])
    )
    weights = (_FADING ** np.abs(steps) * np.where(steps > 0, 1, _BACKWARD)).astype(np.float32)
    cells = (likes.items[events[rows, 0]] - items[0], likes.items[others[rows, columns]])
    return sparse.csr_array((weights[columns], cells), (len(items), count))


def _neighbours(material: Material) -> int:
    return affordable(_NEIGHBOURS, _FEWEST_NEIGHBOURS, len(material.dataset.catalog), _CELLS)


def _by_item(weights: sparse.csr_array, placed: TrainedItems, count: int) -> sparse.csr_array:
    """From the placed items' numbers to the catalog's, and with no vote for oneself."""
    items, cells = np.flatnonzero(placed.columns >= 0), weights.tocoo()
    votes = cells.data * (cells.row != cells.col)
    return compact(sparse.coo_array((votes, (items[cells.row], items[cells.col])), (count, count)))
