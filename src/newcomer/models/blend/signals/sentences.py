"""Items whose text means much the same as that of the liked ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.signal import Material, Signal, products, with_rows
from newcomer.models.content import unit, unit_text

_AXES = 128


@dataclass(frozen=True, eq=False)
class Sentences(Signal):
    """Sentence vectors without the `mean` that all share, on the catalog's main `axes`."""

    mean: Floats
    axes: Floats
    vectors: Floats

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        return material.once(cls.of)

    @classmethod
    def of(cls, catalog: Catalog) -> Signal | None:
        text = unit_text(catalog, np.arange(len(catalog)))
        if not text.any():
            return None
        written = text[text.any(axis=1)]
        mean = written.mean(axis=0)
        axes = np.linalg.eigh((written - mean).T @ (written - mean))[1][:, -_AXES:].copy()
        return cls(mean, axes, _projected(text, mean, axes))

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        return named("text", products(evidence.recall(self.vectors), self._columns))

    def likeness(self, evidence: Evidence) -> Floats:
        return products(evidence.recall(self.vectors, 1), self._columns)

    def updated(self, dataset: Dataset, changed: Ints) -> Signal:
        rows = _projected(unit_text(dataset.catalog, changed), self.mean, self.axes)
        return replace(self, vectors=with_rows(self.vectors, len(dataset.catalog), changed, rows))

    @cached_property
    def _columns(self) -> Floats:
        return self.vectors.T.copy()


def _projected(text: Floats, mean: Floats, axes: Floats) -> Floats:
    return unit((text - mean) @ axes) * text.any(axis=1, keepdims=True)
