"""Items whose text means much the same as that of the liked ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.models.blend.columns import Vectors
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.signal import Call, Material, Signal, with_rows
from newcomer.models.content import unit, unit_text
from newcomer.numeric.vector_index import VectorIndex

_AXES = 128


@dataclass(frozen=True, eq=False)
class Sentences(Signal):
    """Sentence vectors without the `mean` that all share, on the catalog's main `axes`."""

    mean: Floats
    axes: Floats
    vectors: Floats
    index: VectorIndex | None

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        return material.once(cls.of, material.large)

    @classmethod
    def of(cls, catalog: Catalog, large: bool) -> Signal | None:
        text = unit_text(catalog, np.arange(len(catalog)))
        if not text.any():
            return None
        written = text[text.any(axis=1)]
        mean = written.mean(axis=0)
        axes = np.linalg.eigh((written - mean).T @ (written - mean))[1][:, -_AXES:].copy()
        vectors = _projected(text, mean, axes)
        return cls(mean, axes, vectors, VectorIndex.of(vectors) if large else None)

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        return named("text", evidence.columns.products(evidence.recall(self.vectors), self._table))

    def nominees(self, evidence: Evidence, call: Call) -> list[Ints]:
        return call.nearest(evidence.recall(self.vectors)[1, 0], self.vectors, self.index)

    def likeness(self, evidence: Evidence) -> Floats:
        return evidence.columns.products(evidence.recall(self.vectors, 1), self._table)

    def updated(self, dataset: Dataset, changed: Ints) -> Signal:
        rows = _projected(unit_text(dataset.catalog, changed), self.mean, self.axes)
        return replace(self, vectors=with_rows(self.vectors, len(dataset.catalog), changed, rows))

    @cached_property
    def _table(self) -> Vectors:
        return Vectors(self.vectors)


def _projected(text: Floats, mean: Floats, axes: Floats) -> Floats:
    return unit((text - mean) @ axes) * text.any(axis=1, keepdims=True)
