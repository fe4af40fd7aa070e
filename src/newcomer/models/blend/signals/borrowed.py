"""Any model's scores as a signal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.signal import Material, Signal


@dataclass(frozen=True, eq=False)
class Borrowed(Signal):
    """It speaks only of the items known at `fit`, and hears only of those."""

    name: str
    scorer: Scorer
    item_count: int

    @classmethod
    def of(cls, model: Model) -> Callable[[Material], Signal]:
        def learn(material: Material) -> Signal:
            scorer = model.model_copy(update={"seed": material.seed}).fit(material.dataset)
            return cls(model.name, scorer, len(material.dataset.catalog))

        return learn

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        likes = evidence.profiles.likes
        known = likes.where(likes.items < self.item_count)
        return {self.name: self.scorer.score(known, np.arange(self.item_count))}
