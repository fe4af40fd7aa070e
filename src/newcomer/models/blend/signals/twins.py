"""What the people most like this one have liked. Unlike votes, it sees what likes mean together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.signal import Call, Material, Signal, compact
from newcomer.numeric.row_sums import Weights, greatest_sums

_TWINS, _SHARPNESS, _SHRINKAGE = 100, 3, 5.0
# A bestseller's fans are sampled, so that a list takes no longer as they grow.
_MOST_FANS = 3000


@dataclass(frozen=True, eq=False)
class Twins(Signal):
    """`likes` is people × items. A long history's likes count less."""

    likes: sparse.csr_array

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        twins = cls._of(material.dataset.profiles.likes, len(material.dataset.catalog))
        return twins if twins.likes.shape[0] else None

    @classmethod
    def _of(cls, likes: Profiles, item_count: int) -> "Twins":
        likes = likes.take(np.flatnonzero(likes.lengths >= 2))
        weights = (likes.lengths[likes.people] + _SHRINKAGE) ** -0.25
        return cls(compact(likes.matrix(item_count, weights)))

    def forgetting(self, likes: Profiles) -> Signal:
        return self._of(likes, self.likes.shape[1])

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        sums = evidence.columns.sums(self._twins(evidence), self.likes)
        return named("twins", sums.reshape(2, len(evidence), sums.shape[1]))

    def nominees(self, evidence: Evidence, call: Call) -> list[Ints]:
        return [call.most_voted(self._twins(evidence), self.likes)]

    def _twins(self, evidence: Evidence) -> Weights:
        twins = greatest_sums(evidence.weights[2], self._fans, _TWINS)
        return twins._replace(values=twins.values**_SHARPNESS)

    @cached_property
    def _fans(self) -> sparse.csr_array:
        """Sharing a rare item says more."""
        counts = np.bincount(self.likes.indices, minlength=self.likes.shape[1])
        overlaps = compact(self.likes.power(2) * (counts + _SHRINKAGE) ** -0.25)
        lots = np.random.default_rng(0).random(overlaps.shape[0], np.float32)
        overlaps.data *= (
            lots.repeat(np.diff(overlaps.indptr)) * counts[overlaps.indices] < _MOST_FANS
        )
        return compact(overlaps.T)
