"""Alternating least squares, for likes and for ratings.

For likes it is weighted matrix factorisation (Hu, Koren and Volinsky 2008), fitted by implicit. It
minimises Σ c_ui (p_ui − x_u·y_i)² + λ(‖x‖² + ‖y‖²), where a like has p = 1 and c = 1 + α, and
every other pair has p = 0 and c = 1.

For ratings it is r̂ = μ + b_u + b_i + x_u·y_i. They are standardised first, so that one penalty
suits every scale. A person's bias and factors are shrunk toward what their attributes predict.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, Mask, starts_of
from newcomer.core.catalog import MISSING, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Between, Model
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scale import Scale
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.models.collaborative import FactorScorer, TrainedItems
from newcomer.models.popular import Popular
from newcomer.numeric.ridge import ridge, ridge_each, whitened
from newcomer.numeric.threads import one_blas_thread
from newcomer.numeric.vocabulary import Vocabulary

# The likes' extra weight, as a share of the weight of all pairs, and the limits of α.
_LIKES_WEIGHT, _ALPHAS = 0.07, (1, 60)
_ITEMS_A_FACTOR, _FACTORS = 50, (32, 192)
_PROBES = 64
_RATING_FACTORS, _FACTOR_PENALTY, _BIAS_PENALTY = 16, 12.0, 8.0
_FEW_ROWS, _REMEMBERED_CELLS, _LONGEST_REMEMBERED = 32, 10_000, 100
# A value that fewer people have is left out, which also bounds the size of the ridge.
_FEWEST_PEOPLE, _SMALLEST_SHARE = 2, 0.003


class Als(Model):
    name = "als"
    tasks = ("ranking", "rating")
    reads_user_attributes = True
    search: ClassVar = {
        "factors": Between(8, 256),
        "penalty": Between(0.2, 3.0),
        "confidence": Between(0.2, 5.0),
    }

    factors: int | None = Field(
        None, ge=1, le=2048, description="The length of each vector; none: as suits the data"
    )
    penalty: float = Field(
        1.0, ge=1e-3, le=1e6, description="L2, as a multiple of what suits the data"
    )
    confidence: float = Field(
        1.0,
        ge=1e-3,
        le=1e3,
        description="The weight of a like, or of a rating in the biases, as a multiple likewise",
    )
    iterations: int = Field(10, ge=1, description="Passes over the people and the items")

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        items = len(dataset.profiles.people_per_item.nonzero()[0])
        factors = self.factors or (usual_factors(items) if self.task == "ranking" else 1)
        return MemoryEstimate(
            8 * factors * (items + len(dataset.users)), "Lower the setting factors."
        )

    def fit(self, dataset: Dataset) -> Scorer:
        if self.task == "rating":
            return self._fit_ratings(dataset)
        if not len(dataset.profiles.likes.items):
            return Popular().fit(dataset)
        trained = TrainedItems.of(dataset.profiles.likes)
        likes = trained.matrix(dataset.profiles.likes)
        alpha, penalty = self.strengths(likes)
        items = self.item_factors(likes, alpha, penalty)
        factors = whitened(items, items.T @ items + penalty * np.eye(items.shape[1]))
        prior = AttributePrior.learn(dataset.profiles.attributes, likes @ factors)
        return AlsScorer(trained, factors, alpha, prior)

    def strengths(self, likes: sparse.csr_matrix) -> tuple[float, float]:
        density = likes.nnz / (likes.shape[1] * np.count_nonzero(np.diff(likes.indptr)))
        signs = np.random.default_rng(0).choice(np.array([-1, 1], "f4"), (likes.shape[1], _PROBES))
        return self.strengths_for(density, likes.T @ (likes @ signs))

    def strengths_for(self, density: float, probed: Floats) -> tuple[float, float]:
        """α grows as likes get rarer. λ cuts off their singular values, and so grows with them.

        `probed` is XᵀX times random signs, for Hutchinson's estimate of its eigenvalues' size.
        """
        alpha = self.confidence * float(np.clip(_LIKES_WEIGHT / density, *_ALPHAS))
        eigenvalue = np.sqrt(np.square(probed, dtype=np.float64).mean())
        return alpha, self.penalty * float(np.sqrt((1 + alpha) * eigenvalue))

    def item_factors(self, likes: sparse.csr_matrix, alpha: float, penalty: float) -> Floats:
        from implicit.cpu.als import AlternatingLeastSquares

        # implicit runs its own threads, and BLAS's would fight them.
        with one_blas_thread(), progress("Fitting als", self.iterations) as bar:
            model = AlternatingLeastSquares(
                self.factors or usual_factors(likes.shape[1]),
                regularization=penalty,
                alpha=1 + alpha,
                iterations=self.iterations,
                random_state=self.seed,
            )
            model.fit(likes, show_progress=False, callback=lambda *_: bar.update())
        factors: Floats = model.item_factors
        return factors

    def _fit_ratings(self, dataset: Dataset) -> Scorer:
        trained = TrainedItems.of(dataset.profiles.rated)
        if dataset.scale is None or not len(trained):
            raise InputError("there are no ratings to learn from", "Add a column named 'rating'.")
        rated = trained.renumbered(dataset.profiles.rated)
        rated = rated.take(np.flatnonzero(rated.lengths))
        mean, spread = (
            float(rated.ratings.mean(dtype="f8")),
            float(rated.ratings.std(dtype="f8")) or 1,
        )
        ratings = (rated.ratings - mean) / spread
        unit = (self.confidence * _FACTOR_PENALTY / _BIAS_PENALTY) ** 0.5
        shrinkage = Shrinkage(self.penalty * _FACTOR_PENALTY, unit)
        by_item = np.argsort(rated.items, kind="stable")
        raters = starts_of(np.bincount(rated.items)), rated.people[by_item], ratings[by_item]

        shape = (len(trained), 1 + (self.factors or _RATING_FACTORS))
        items = np.random.default_rng(self.seed).normal(0, 0.1, shape).astype(np.float32)
        expected = np.zeros((len(rated), shape[1]), np.float32)
        with progress("Fitting als", self.iterations) as bar:
            for _ in range(self.iterations):
                people = shrinkage.solve(items, rated.starts, rated.items, ratings, expected)
                prior = AttributePrior.learn(rated.attributes, people)
                expected = prior.predict(rated.attributes)
                items = shrinkage.solve(people, *raters, np.zeros_like(items))
                bar.update()
        items = np.pad(items, ((0, 1), (0, 0)))
        return AlsRatingScorer(trained, items, prior, shrinkage, mean, spread, dataset.scale)


def usual_factors(item_count: int) -> int:
    return int(np.clip(item_count // _ITEMS_A_FACTOR, *_FACTORS))


@dataclass(frozen=True, eq=False)
class AttributePrior(Stored):
    """A ridge from attribute values to vectors. Someone with none gets the `mean`."""

    vocabulary: Vocabulary
    weights: Floats
    intercept: Floats
    mean: Floats

    @classmethod
    def learn(cls, people: Table, vectors: Floats) -> "AttributePrior":
        if not people.size:
            zero = np.zeros(vectors.shape[1], np.float32)
            return cls(Vocabulary({}), vectors, zero, zero)
        fewest = max(_FEWEST_PEOPLE, int(people.size * _SMALLEST_SHARE))
        vocabulary = Vocabulary.learn(people, fewest=fewest)
        return cls(vocabulary, *ridge(vocabulary.matrix(people), vectors), vectors.mean(axis=0))

    def predict(self, people: Table) -> Floats:
        if people.size > _FEW_ROWS:
            sums, described = self._sums(people)
            return np.where(described, sums + self.intercept, self.mean)
        vectors = np.empty((people.size, len(self.mean)), np.result_type(self.weights, self.mean))
        for row in range(people.size):
            effects = (self._effect(*cell) for cell in people.row(row).items())
            known = [effect for effect in effects if effect is not None]
            vectors[row] = sum(known[1:], known[0]) + self.intercept if known else self.mean
        return vectors

    def _sums(self, people: Table) -> tuple[Floats, Mask]:
        """And who has any known value. A sparse matrix would take longer to build."""
        sums = np.zeros((people.size, len(self.mean)), self.weights.dtype)
        described = np.zeros((people.size, 1), bool)
        for _, rows, terms in self.vocabulary.find(people):
            known = terms != MISSING
            np.add.at(sums, rows[known], self.weights[terms[known]])
            described[rows[known]] = True
        return sums, described

    def _effect(self, column: str, cell: str) -> Floats | None:
        """Remembered, as looking up one person's cells would take a fifth of their list."""
        if (column, cell) in (effects := self._effects):
            return effects[column, cell]
        (total,), (is_known,) = self._sums(Table.of({column: cell}))
        effect = total if is_known[0] else None
        if len(effects) < _REMEMBERED_CELLS and len(cell) <= _LONGEST_REMEMBERED:
            effects[column, cell] = effect
        return effect

    @cached_property
    def _effects(self) -> dict[tuple[str, str], Floats | None]:
        return {}


@dataclass(frozen=True, eq=False)
class AlsScorer(FactorScorer):
    """`factors` are whitened by YᵀY + λI, so the items that a person did not like cost nothing."""

    alpha: float
    prior: AttributePrior

    def fold_in(self, likes: Profiles) -> Floats:
        """x = (I + α YᵤᵀYᵤ)⁻¹ (1 + α) Yᵤᵀ1, where Yᵤ are the liked items."""
        targets = np.full(len(likes.items), 1 + 1 / self.alpha, np.float32)
        return ridge_each(self.factors, likes.starts, likes.items, targets, 1 / self.alpha)

    def score_cold(self, people: Profiles, columns: Ints) -> Floats:
        """Popularity, moved toward what people with the same attributes like."""
        shifts = self.prior.predict(people.attributes) - self.prior.mean
        return self.trained.shares[columns] + shifts @ self.factors[columns].T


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
    """A row of `items` is a bias and factors. The last is zero, for items that are not trained."""

    trained: TrainedItems
    items: Floats
    prior: AttributePrior
    shrinkage: Shrinkage
    mean: float
    spread: float
    scale: Scale

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        biases, features = self.shrinkage.split(self.items[self.trained.find(items)])
        ratings = self.mean + self.spread * (self.fold_in(profiles) @ features.T + biases)
        return np.clip(ratings, self.scale.low, self.scale.high)

    def fold_in(self, profiles: Profiles) -> Floats:
        rated = self.trained.renumbered(profiles.rated)
        # Only the rated items are gathered, so that one person costs the same in any catalogue.
        seen, others = np.unique(rated.items, return_inverse=True)
        return self.shrinkage.solve(
            self.items[seen],
            rated.starts,
            others,
            (rated.ratings - self.mean) / self.spread,
            self.prior.predict(profiles.attributes),
        )

    def similar(self, sources: Ints, items: Ints) -> Floats:
        left, right = (self.items[self.trained.find(some), 1:] for some in (sources, items))
        return left @ right.T
