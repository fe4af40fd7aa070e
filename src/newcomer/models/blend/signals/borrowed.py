"""Any model's scores as a signal."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.scorer import Scorer
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.signal import Signal


@dataclass(frozen=True, eq=False)
class Borrowed(Signal):
    """It hears and speaks of the `known` items alone. The others get their mean."""

    name: str
    scorer: Scorer
    known: Mask

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        likes, count = evidence.profiles.likes, len(self.known)
        heard = (likes.items < count) & self.known.take(likes.items, mode="clip")
        scores = self.scorer.score(likes.where(heard), np.arange(count))
        means = scores @ (self.known / max(self.known.sum(), 1)).astype(np.float32)
        return {self.name: evidence.columns.of((scores.T - means) * self.known[:, np.newaxis]).T}
