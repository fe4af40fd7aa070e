"""Scorers of factor models: a person's vector, made from their likes, times an item's."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.models.closed import ClosedScorer, Placed

CAUTION = 30.0


@dataclass(frozen=True, eq=False)
class FactorScorer(ClosedScorer):
    factors: Floats

    @abstractmethod
    def fold_in(self, likes: Profiles) -> Floats:
        """A vector for each person, with the items' factors held still."""

    def for_fans(self, likes: Profiles, columns: Ints) -> Floats:
        return Overlay(self.factors).dot(self.fold_in(likes), columns)

    def alike(self, sources: Ints, columns: Ints) -> Floats:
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
    def of(cls, placed: Placed, factors: Floats, caution: float = CAUTION) -> "LogitScorer":
        """λ is `caution` times the mean variance: about that many likes move x halfway."""
        chances = placed.shares.astype(np.float64) / placed.shares.sum()
        centred = factors - chances @ factors
        variances, axes = np.linalg.eigh((centred.T * chances) @ centred)
        turned = np.column_stack([centred @ axes, np.log(chances)]).astype(np.float32)
        penalty = max(caution * float(variances.mean()), 1e-12)
        return cls(placed, turned, variances.clip(0).astype(np.float32), penalty)

    def fold_in(self, likes: Profiles) -> Floats:
        vectors: Floats = likes.matrix(len(self.placed)) @ self.factors
        vectors[:, :-1] /= np.outer(likes.lengths, self.variances) + self.penalty
        vectors[:, -1] = 1
        return vectors
