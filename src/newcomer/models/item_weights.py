"""The scorer of item-to-item models: each liked item votes for the others."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.models.closed import ClosedScorer

# Too little to outweigh a vote, but it puts the items that got none in order of popularity.
_TIE_BREAK = 1e-6


@dataclass(frozen=True, eq=False)
class ItemWeightsScorer(ClosedScorer):
    """`weights[i, j]` is what liking i adds to the score of j."""

    weights: Floats | sparse.csr_array

    def for_fans(self, likes: Profiles, columns: Ints) -> Floats:
        votes = likes.matrix(len(self.placed)) @ self.weights
        if sparse.issparse(votes):
            votes = votes.toarray()
            votes += _TIE_BREAK * self.placed.shares
        scores: Floats = np.take(votes, columns, axis=1, mode="clip")
        return scores
