"""Scorers of collaborative filtering. They know an item only by who liked it in training."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.numeric.topk import LAST

# Too little to outweigh a weight, but it puts the items that have none in order of popularity.
_TIE_BREAK = 1e-6


@dataclass(frozen=True, eq=False)
class TrainedItems(Stored):
    """The items that a model has parameters for, and the share of people who like each.

    `columns` gives each item's number among them, or `MISSING`. Its last entry is `MISSING` too,
    and stands for every item that came later.
    """

    columns: Ints
    shares: Floats

    @classmethod
    def of(cls, events: Profiles, most: int | None = None) -> "TrainedItems":
        """The items in the distinct `events`, or the `most` common of them."""
        counts = np.bincount(events.items)
        items = np.sort(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most])
        columns = np.full(len(counts) + 1, MISSING, np.int32)
        columns[items] = np.arange(len(items))
        return cls(columns, (counts[items] / max(len(events), 1)).astype(np.float32))

    def __len__(self) -> int:
        return len(self.shares)

    def find(self, items: Ints) -> Ints:
        return self.columns.take(items, mode="clip")

    def renumbered(self, events: Profiles) -> Profiles:
        """The events with these items alone, each item replaced by its column."""
        columns = self.find(events.items)
        return events.with_items(columns).where(columns != MISSING)

    def matrix(self, events: Profiles) -> sparse.csr_matrix:
        """People × columns, in the type that implicit asks for."""
        return sparse.csr_matrix(self.renumbered(events).matrix(len(self)))


@dataclass(frozen=True, eq=False)
class CollaborativeScorer(Scorer):
    """An item that was not trained is ranked last, and ignored in histories.

    Someone with no other like gets the most liked items.
    """

    trained: TrainedItems

    @abstractmethod
    def score_likes(self, likes: Profiles, columns: Ints) -> Floats:
        """People × columns, from likes that are `renumbered`."""

    def score_cold(self, people: Profiles, columns: Ints) -> Floats:
        return self.trained.shares[columns]

    def similar_columns(self, sources: Ints, columns: Ints) -> Floats:
        """`similar`, between columns."""
        return self.score_likes(Profiles.liking(sources[:, np.newaxis]), columns)

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        likes, columns = self.trained.renumbered(profiles.likes), self.trained.find(items)
        untrained = (columns == MISSING).nonzero()[0]
        columns[untrained] = 0
        scores = self.score_likes(likes, columns)
        if len(cold := (likes.lengths == 0).nonzero()[0]):
            scores[cold] = self.score_cold(profiles.take(cold), columns)
        scores[:, untrained] = LAST
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        rows, columns = self.trained.find(sources), self.trained.find(items)
        scores = np.full((len(rows), len(columns)), LAST, np.float32)
        known = np.ix_(rows != MISSING, columns != MISSING)
        scores[known] = self.similar_columns(rows[rows != MISSING], columns[columns != MISSING])
        return scores


@dataclass(frozen=True, eq=False)
class ItemWeightsScorer(CollaborativeScorer):
    """`weights[i, j]` is what liking i adds to the score of j."""

    weights: Floats | sparse.csr_array

    def score_likes(self, likes: Profiles, columns: Ints) -> Floats:
        sums = likes.matrix(len(self.trained)) @ self.weights
        if sparse.issparse(sums):
            sums = sums.toarray()
            sums += _TIE_BREAK * self.trained.shares
        scores: Floats = np.take(sums, columns, axis=1, mode="clip")
        return scores


@dataclass(frozen=True, eq=False)
class FactorScorer(CollaborativeScorer):
    factors: Floats

    @abstractmethod
    def fold_in(self, likes: Profiles) -> Floats:
        """A vector for each person, with the items' factors held still."""

    def score_likes(self, likes: Profiles, columns: Ints) -> Floats:
        return Overlay(self.factors).dot(self.fold_in(likes), columns)

    def similar_columns(self, sources: Ints, columns: Ints) -> Floats:
        """What one like adds to the scores that the model starts from."""
        vectors = self.fold_in(Profiles.liking([*sources[:, np.newaxis], []]))
        return Overlay(self.factors).dot(vectors[:-1] - vectors[-1], columns)


@dataclass(frozen=True, eq=False)
class LogitScorer(FactorScorer):
    """For factors y whose products are log odds. The last column of `factors` is ln(share).

    A person picks item i with a chance proportional to share_i · exp(x·y_i). One Newton step on
    that likelihood, from x = 0, gives x = (nC + λI)⁻¹ Σ (y_i − ȳ) for n likes, where ȳ and C are
    the mean and covariance of all that is liked. Factors are kept centred and on C's axes, so
    that this is a division.
    """

    variances: Floats
    penalty: float

    @classmethod
    def of(cls, trained: TrainedItems, factors: Floats, caution: float = 30) -> "LogitScorer":
        """λ is `caution` times the mean variance: about that many likes move x halfway."""
        chances = trained.shares.astype(np.float64) / trained.shares.sum()
        centred = factors - chances @ factors
        variances, axes = np.linalg.eigh((centred.T * chances) @ centred)
        turned = np.column_stack([centred @ axes, np.log(chances)]).astype(np.float32)
        penalty = max(caution * float(variances.mean()), 1e-12)
        return cls(trained, turned, variances.clip(0).astype(np.float32), penalty)

    def fold_in(self, likes: Profiles) -> Floats:
        vectors: Floats = likes.matrix(len(self.trained)) @ self.factors
        vectors[:, :-1] /= np.outer(likes.lengths, self.variances) + self.penalty
        vectors[:, -1] = 1
        return vectors
