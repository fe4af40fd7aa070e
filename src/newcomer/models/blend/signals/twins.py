"""What the people most like this one have liked. Unlike votes, it sees what likes mean together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.signal import Material, Signal, compact
from newcomer.numeric.row_sums import Weights, row_sums

_TWINS, _SHARPNESS, _SHRINKAGE = 100, 3, 5.0
_FAINT = 1e-9


@dataclass(frozen=True, eq=False)
class Twins(Signal):
    """`likes` is people × items. A long history's likes count less."""

    likes: sparse.csr_array

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        likes = material.dataset.profiles.likes
        likes = likes.take(np.flatnonzero(likes.lengths >= 2))
        weights = (likes.lengths[likes.people] + _SHRINKAGE) ** -0.25
        matrix = compact(likes.matrix(len(material.dataset.catalog), weights))
        return cls(matrix) if len(likes) else None

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        overlaps = np.concatenate(evidence.recall(self._fans))
        place = max(overlaps.shape[1] - _TWINS, 0)
        least = np.partition(overlaps, place, axis=1)[:, [place]].clip(_FAINT)
        cells = np.flatnonzero(overlaps >= least)
        owners, twins = np.divmod(cells, overlaps.shape[1])
        closeness = overlaps.ravel()[cells] ** _SHARPNESS
        sums = row_sums(Weights(len(overlaps), owners, twins, closeness), self.likes)
        return named("twins", sums.reshape(2, len(evidence), self.likes.shape[1]))

    @cached_property
    def _fans(self) -> sparse.csr_array:
        """Sharing a rare item says more."""
        counts = np.bincount(self.likes.indices, minlength=self.likes.shape[1])
        return compact((self.likes.power(2) * (counts + _SHRINKAGE) ** -0.25).T)
