"""Biased matrix factorisation of ratings: r̂ = μ + b_u + b_i + x_u·y_i.

Ratings are standardised first, so that one penalty suits every scale. A person's bias and factors
are shrunk toward what their attributes predict, in training and for a newcomer alike.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats, Ints, starts_of
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scale import Scale
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.models.als.attributes import AttributePrior
from newcomer.models.closed import Placed
from newcomer.numeric.ridge_each import ridge_each

if TYPE_CHECKING:
    from newcomer.models.als.model import Als

_FACTORS, _FACTOR_PENALTY, _BIAS_PENALTY = 16, 12.0, 8.0


@dataclass(frozen=True)
class Shrinkage(Stored):
    """One penalty for a whole vector. Its first entry times `unit` is the bias."""

    penalty: float
    unit: float

    def split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """One side's biases, and the features that the other side's vectors multiply."""
        features = vectors.copy()
        features[:, 0] = self.unit
        return self.unit * vectors[:, 0], features

    def solve(
        self, fixed: Floats, starts: Ints, others: Ints, ratings: Floats, expected: Floats
    ) -> Floats:
        """One half of an iteration: each row's vector, shrunk toward its `expected` one."""
        biases, features = self.split(fixed)
        targets = ratings - biases[others]
        return ridge_each(features, starts, others, targets, self.penalty, expected)


@dataclass(frozen=True, eq=False)
class AlsRatingScorer(Scorer):
    """A row of `items` is a bias and factors. The last is zero, for items that are not placed."""

    placed: Placed
    items: Floats
    prior: AttributePrior
    shrinkage: Shrinkage
    mean: float
    spread: float
    scale: Scale

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        biases, features = self.shrinkage.split(self.items[self.placed.find(items)])
        ratings = self.mean + self.spread * (self.fold_in(profiles) @ features.T + biases)
        return np.clip(ratings, self.scale.low, self.scale.high)

    def fold_in(self, profiles: Profiles) -> Floats:
        rated = self.placed.renumbered(profiles.rated)
        # Only the rated items are gathered, so that one person costs the same in any catalogue.
        met, others = np.unique(rated.items, return_inverse=True)
        return self.shrinkage.solve(
            self.items[met],
            rated.starts,
            others,
            (rated.ratings - self.mean) / self.spread,
            self.prior.predict(profiles.attributes),
        )

    def similar(self, sources: Ints, items: Ints) -> Floats:
        left, right = (self.items[self.placed.find(some), 1:] for some in (sources, items))
        return left @ right.T


def fit(settings: "Als", dataset: Dataset) -> AlsRatingScorer:
    placed = Placed.of(dataset.profiles.rated)
    if dataset.scale is None or not len(placed):
        raise InputError("there are no ratings to learn from", "Add a column named 'rating'.")
    rated = placed.renumbered(dataset.profiles.rated)
    rated = rated.take(np.flatnonzero(rated.lengths))
    mean, spread = float(rated.ratings.mean(dtype="f8")), float(rated.ratings.std(dtype="f8")) or 1
    ratings = (rated.ratings - mean) / spread
    unit = (settings.confidence * _FACTOR_PENALTY / _BIAS_PENALTY) ** 0.5
    shrinkage = Shrinkage(settings.penalty * _FACTOR_PENALTY, unit)
    by_item = np.argsort(rated.items, kind="stable")
    raters = starts_of(np.bincount(rated.items)), rated.people[by_item], ratings[by_item]

    shape = (len(placed), 1 + (settings.factors or _FACTORS))
    items = np.random.default_rng(settings.seed).normal(0, 0.1, shape).astype(np.float32)
    expected = np.zeros((len(rated), shape[1]), np.float32)
    with progress("Fitting als", settings.iterations) as bar:
        for _ in range(settings.iterations):
            people = shrinkage.solve(items, rated.starts, rated.items, ratings, expected)
            prior = AttributePrior.learn(rated.attributes, people)
            expected = prior.predict(rated.attributes)
            items = shrinkage.solve(people, *raters, np.zeros_like(items))
            bar.update()
    items = np.pad(items, ((0, 1), (0, 0)))
    return AlsRatingScorer(placed, items, prior, shrinkage, mean, spread, dataset.scale)
