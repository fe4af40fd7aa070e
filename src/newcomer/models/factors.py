"""The scorer of factor models: a person's vector, made from their likes, times an item's."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.models.closed import ClosedScorer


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
