"""Known people, standing in for a newcomer who answers questions.

Each is weighted by how well they agree with the answers so far. A good question splits those
who are left into groups with different tastes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.scale import DISLIKE, LIKE

_MOST_PEOPLE = 3000
_TASTE_SIZE = 16
# Only an item that many have met can tell much.
_ITEMS_TO_WEIGH = 400
# What is left of someone's weight for each answer that they would not have given.
_DISAGREEMENT = 0.05
# Answers are discounted until the weights are spread over at least this many people.
_FEWEST_VOICES = 30
# So that a taste which rests on one or two people counts for little.
_DOUBT = 2.0


@dataclass(frozen=True, eq=False)
class Panel:
    """`likes` and `dislikes` are items × people, and `tastes` has a row for each person."""

    likes: sparse.csr_array
    dislikes: sparse.csr_array
    tastes: Floats

    @classmethod
    def of(cls, dataset: Dataset) -> "Panel":
        fans = np.flatnonzero(dataset.profiles.likes.lengths)
        sample = np.sort(np.random.default_rng(0).permutation(fans)[:_MOST_PEOPLE])
        people = dataset.profiles.take(sample).distinct()
        likes, dislikes = (
            people.where(people.opinions == opinion).matrix(len(dataset.catalog))
            for opinion in (LIKE, DISLIKE)
        )
        return cls(likes.T.tocsr(), dislikes.T.tocsr(), _leading_components(unit_rows(likes)))

    def gains(self, items: Ints, liked: Ints, disliked: Ints, skipped: Ints) -> Floats:
        """For each item, the variance of tastes that an answer about it would explain.

        A like tells a model most, so that is weighted by the root of the chance of one.
        """
        gains = np.zeros(len(items))
        if len(self.tastes) < 2:
            return gains
        weights = self._weights(liked, disliked, skipped)
        known = np.argsort(-np.diff(self.likes.indptr)[items], kind="stable")[:_ITEMS_TO_WEIGH]
        deviations = weights[:, np.newaxis] * (self.tastes - weights @ self.tastes)
        sums = self.likes[items[known]] @ np.column_stack([weights, deviations])
        chance, pull = sums[:, 0], np.square(sums[:, 1:]).sum(axis=1)
        doubt = _DOUBT * np.square(weights).sum()
        gains[known] = np.sqrt(chance) * (pull / (chance + doubt) + pull / (1 - chance + doubt))
        return gains

    def _weights(self, liked: Ints, disliked: Ints, skipped: Ints) -> Floats:
        agreements = self.likes[liked].sum(axis=0) + self.dislikes[disliked].sum(axis=0)
        agreements -= self.likes[skipped].sum(axis=0) + self.dislikes[skipped].sum(axis=0)
        if not self.dislikes.nnz:
            # Where nobody dislikes anything, not liking is the nearest thing.
            agreements -= self.likes[disliked].sum(axis=0)
        surprise = np.log(_DISAGREEMENT) * (agreements.max() - agreements)
        weights = np.exp(surprise)
        while weights.sum() ** 2 < min(_FEWEST_VOICES, len(weights) / 2) * (weights @ weights):
            surprise *= 0.8
            weights = np.exp(surprise)
        return np.asarray(weights / weights.sum(), np.float32)


def unit_rows(matrix: sparse.sparray) -> sparse.csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return sparse.csr_array(matrix / np.maximum(lengths, 1e-9)[:, np.newaxis], dtype=np.float32)


def _leading_components(rows: sparse.csr_array) -> Floats:
    """Each row in the few directions that hold most of them all, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], _TASTE_SIZE), np.float32)
    for _ in range(6):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    components: Floats = rows @ basis
    return components
