"""Each liked item votes for others: by EASE, by cosine, and by what tends to come soon after."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.signal import Material, Signal, compact, strongest
from newcomer.models.closed import Placed
from newcomer.models.ease import DENSE_ITEMS, ease_weights, largest
from newcomer.models.item_weights import ItemWeightsScorer
from newcomer.models.knn import Knn

_EASE_ITEMS, _NEIGHBOURS = 15_000, 300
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
        return named(self.name, evidence.recall(self.weights, self.memories))


def ease(material: Material) -> Signal | None:
    likes, count = material.dataset.profiles.likes, len(material.dataset.catalog)
    if not len(likes.items):
        return None
    placed = Placed.of(likes, _EASE_ITEMS)
    weights = ease_weights(placed.matrix(likes), penalty=1.0)
    if count > DENSE_ITEMS:
        return Votes("ease", _by_item(largest(weights, _NEIGHBOURS), placed, count), 2)
    items, square = np.flatnonzero(placed.columns >= 0), np.zeros((count, count), np.float32)
    square[np.ix_(items, items)] = weights
    return Votes("ease", square, 2)


def knn(material: Material) -> Signal | None:
    scorer = Knn(neighbours=_NEIGHBOURS).fit(material.dataset)
    if not isinstance(scorer, ItemWeightsScorer):
        return None
    return Votes("knn", _by_item(scorer.weights, scorer.placed, len(material.dataset.catalog)), 1)


def order(material: Material) -> Signal | None:
    likes, counts = material.dataset.profiles.likes, material.dataset.like_counts()
    follows, places = sparse.csr_array((len(counts), len(counts)), dtype=np.float32), likes.places
    for step in range(1, _STEPS + 1):
        later = np.flatnonzero(places >= step)
        weights = np.full(len(later), _FADING**step, np.float32)
        cells = (likes.items[later - step], likes.items[later])
        follows += sparse.csr_array((weights, cells), follows.shape)
    if not follows.nnz:
        return None
    scales = (counts + _SHRINKAGE) ** -0.5
    weights = (follows + _BACKWARD * follows.T) * scales[:, np.newaxis] * scales**0.5
    return Votes("order", strongest(compact(weights), _NEIGHBOURS), 3)


def _by_item(weights: sparse.csr_array, placed: Placed, count: int) -> sparse.csr_array:
    """From the placed items' numbers to the catalog's, and with no vote for oneself."""
    items, cells = np.flatnonzero(placed.columns >= 0), weights.tocoo()
    votes = cells.data * (cells.row != cells.col)
    return compact(sparse.coo_array((votes, (items[cells.row], items[cells.col])), (count, count)))
