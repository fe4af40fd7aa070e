"""A person's vector is p̃ = Σ_heads Σ_k softmax_k(d·key_k) value_k, over key users k.

d sums the vectors of the person's n likes, divided by √n so that long histories stay in range.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from newcomer.core.arrays import Floats
from newcomer.core.profiles import Profiles
from newcomer.models.factors import FactorScorer


@dataclass(frozen=True, eq=False)
class IdcfScorer(FactorScorer):
    """`keys` and `values` are heads × key users × factors, with the learned matrices applied.

    The last column of `factors` is the item's bias.
    """

    keys: Floats
    values: Floats

    def fold_in(self, likes: Profiles) -> Floats:
        attention = softmax(histories(likes, self.factors) @ self.keys.mT, axis=-1)
        return np.pad((attention @ self.values).sum(axis=0), ((0, 0), (0, 1)), constant_values=1)


def histories(likes: Profiles, factors: Floats) -> Floats:
    """Each person's d."""
    shares = likes.lengths[likes.people].astype(np.float32) ** -0.5
    sums: Floats = likes.matrix(len(factors), shares) @ factors
    return sums[:, :-1]
