"""What was in fashion around the time of a person's last like. For a like of today, the trend."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.signal import Material, Signal
from newcomer.models.collaborative import TrainedItems

# Each period holds as many likes. The spans are in periods.
_PERIODS = 64
_SPANS = {"moment": 1, "season": 6, "time ahead": 24}
_FEW_LIKES, _MOST_ITEMS = 3, 30_000


@dataclass(frozen=True, eq=False)
class Season(Signal):
    """`surges` is periods × spans × places: twice the log of an item's likes over its usual.

    `places` gives each item's. Those with few likes share the last one, which holds zeros.
    """

    natural = True

    edges: Floats
    places: Ints
    surges: Floats

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        likes, count = material.dataset.profiles.likes, len(material.dataset.catalog)
        likes = likes.where(~np.isnan(likes.times))
        if material.small or len(np.unique(likes.times)) < 2:
            return None
        edges = np.quantile(likes.times, np.linspace(0, 1, _PERIODS + 1)[1:-1])
        placed = TrainedItems.of(likes, _MOST_ITEMS)
        likes, width = placed.renumbered(likes), len(placed) + 1
        cells = np.searchsorted(edges, likes.times) * width + likes.items
        counts = np.bincount(cells, minlength=_PERIODS * width).reshape(_PERIODS, -1).astype("f4")
        seen = _kernels() @ counts
        usual = seen.sum(axis=2, keepdims=True) * (counts.sum(axis=0) / len(cells))
        surges = 2 * np.log((seen + _FEW_LIKES) / (usual + _FEW_LIKES))
        return cls(edges, placed.find(np.arange(count)) % width, surges)

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        likes = evidence.profiles.likes
        latest = np.full(len(likes), np.nan)
        np.fmax.at(latest, likes.people, likes.times)
        if np.isnan(latest).all():
            return dict.fromkeys(_SPANS, np.zeros((len(likes), 0), np.float32))
        surges = self.surges[np.searchsorted(self.edges, latest)]
        surges[np.isnan(latest)] = 0
        surges = surges.take(evidence.columns.of(self.places), axis=2)
        return dict(zip(_SPANS, surges.swapaxes(0, 1), strict=True))


def _kernels() -> Floats:
    """From a period, by span, how much each other period counts. The last span looks ahead only."""
    periods = np.arange(_PERIODS)
    gaps = (periods - periods[:, np.newaxis])[:, np.newaxis]
    kernels: Floats = np.exp(-np.abs(gaps) / np.c_[[*_SPANS.values()]], dtype=np.float32)
    kernels[:, -1] *= gaps[:, 0] >= 0
    return kernels
