"""What a person has liked already, how much and how lately, for goods that people buy again."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.signal import Material, Signal

_FEWEST_REPEATS = 0.02


@dataclass(frozen=True)
class Habits(Signal):
    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        return cls() if has_repeats(material.dataset.profiles) else None

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        events = evidence.profiles.where(evidence.profiles.opinions == LIKE)
        cells = (events.people, evidence.columns.find(events.items))
        values = np.zeros((2, len(evidence), len(evidence.columns)), np.float32)
        np.add.at(values[0], cells, 1)
        np.maximum.at(values[1], cells, (events.places + 1) / events.lengths[cells[0]])
        return {"times liked": values[0], "liked lately": values[1]}


def has_repeats(profiles: Profiles) -> bool:
    liked = np.count_nonzero(profiles.opinions == LIKE)
    return bool(liked > (1 + _FEWEST_REPEATS) * len(profiles.likes.items))
