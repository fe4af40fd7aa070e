"""ALS's item vectors, and the same as content predicts them, which new items have too.

An old item's predicted vector comes from the other items alone. So it is as good as a new item's,
and every item teaches the ranker how far to trust it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.models.als import Als, AlsScorer, usual_factors
from newcomer.models.blend.columns import Vectors
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.signal import Call, Material, Signal, affordable, with_rows
from newcomer.models.content import MOST_OLD_ITEMS, ContentRidge, TfIdf, unit
from newcomer.numeric.ridge import ridge_each
from newcomer.numeric.vector_index import VectorIndex

_PENALTY, _FOLD_IN_PENALTY = 0.3, 0.05
_FEW_FANS = 3
_NARROWEST, _CELLS = 32, 4e7
# Every item is compared with each of the ridge's old ones.
_FEWEST_OLD_ITEMS, _COMPARISONS = 1500, 1e9


@dataclass(frozen=True, eq=False)
class Taste(Signal):
    """An item that is not `placed` has its predicted vector in `vectors` too.

    `fans` are the mean tastes of each item's fans, which follow the events that are added.
    `fame` is the predicted number of likes, as a log and as it is.
    """

    placed: Mask
    vectors: Floats
    predicted: Floats
    fame: Floats
    fans: Floats
    ridge: ContentRidge
    index: VectorIndex | None

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        dataset, counts = material.dataset, material.dataset.like_counts()
        width = affordable(
            usual_factors(int(np.count_nonzero(counts))), _NARROWEST, len(counts), _CELLS
        )
        als = Als(seed=material.seed, factors=width).fit(dataset)
        if not isinstance(als, AlsScorer):
            return None
        placed, items = counts > 0, np.arange(len(counts))
        vectors = with_rows(als.factors[:0], len(items), items[placed], als.factors)
        rows = np.column_stack([vectors, np.log1p(counts), counts / counts.max()]).astype("f4")
        most = affordable(MOST_OLD_ITEMS, _FEWEST_OLD_ITEMS, len(items), _COMPARISONS)
        old = np.random.default_rng(material.seed).permutation(items[placed])[:most]
        tf_idf = material.once(TfIdf.impartial)
        ridge, rows[old] = ContentRidge.learn(dataset.catalog, old, rows[old], _PENALTY, tf_idf)
        others = np.setdiff1d(items, old)
        rows[others] = ridge.predict(dataset.catalog, others)
        predicted, fame = map(np.ascontiguousarray, np.hsplit(rows, [-2]))
        vectors[~placed] = predicted[~placed]
        index = VectorIndex.of(vectors) if material.large else None
        fans = _fans(dataset.profiles.likes, vectors, items)
        return cls(placed, vectors, predicted, fame, fans, ridge, index)

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        tastes, products = self._tastes(evidence), evidence.columns.products
        both = np.concatenate([tastes, evidence.recall(self._directions, 3)])
        (vectors, predicted, fans), scales = self._tables, [*map(evidence.columns.of, self._scales)]
        known, guessed = products(both, vectors), products(both[:3], predicted)
        return {
            **named("taste", known[:2]),
            **named("angle", known[2:] * scales[0]),
            **named("predicted", guessed[:2]),
            "predicted angle": guessed[2] * scales[1],
            "fans": products(tastes[0], fans),
        }

    def nominees(self, evidence: Evidence, call: Call) -> list[Ints]:
        queries = self._tastes(evidence)[:, 0]
        return [items for q in queries for items in call.nearest(q, self.vectors, self.index)]

    def traits(self) -> dict[str, Floats]:
        return {"predicted log likes": self.fame[:, 0], "predicted likes": self.fame[:, 1]}

    def likeness(self, evidence: Evidence) -> Floats:
        columns, directions = evidence.columns, evidence.recall(self._directions, 1)
        return columns.products(directions, self._tables[0]) * columns.of(self._scales[0])

    def updated(self, dataset: Dataset, changed: Ints) -> Signal:
        size, new = len(dataset.catalog), np.setdiff1d(changed, np.flatnonzero(self.placed))
        predicted, fame = np.hsplit(self.ridge.predict(dataset.catalog, new), [-2])
        vectors = with_rows(self.vectors, size, new, predicted)
        of_fans = dataset.profiles.likes.take(dataset.profiles.fans_of(new))
        return replace(
            self,
            vectors=vectors,
            predicted=with_rows(self.predicted, size, new, predicted),
            fame=with_rows(self.fame, size, new, fame),
            fans=with_rows(self.fans, size, new, _fans(of_fans, vectors, new)),
        )

    def _tastes(self, evidence: Evidence) -> Floats:
        likes, tastes = evidence.profiles.likes, evidence.recall(self.vectors)
        ones = np.ones(len(likes.items), np.float32)
        # ALS's own way to fold a person in does better than a plain sum over a whole history.
        tastes[0] = ridge_each(self.vectors, likes.starts, likes.items, ones, _FOLD_IN_PENALTY)
        return tastes

    @cached_property
    def _directions(self) -> Floats:
        return unit(self.vectors)

    @cached_property
    def _tables(self) -> list[Vectors]:
        return [Vectors(table) for table in (self.vectors, self.predicted, self.fans)]

    @cached_property
    def _scales(self) -> list[Floats]:
        return [
            np.vecdot(each, each).clip(1e-18) ** -0.5 for each in (self.vectors, self.predicted)
        ]


def _fans(people: Profiles, vectors: Floats, items: Ints) -> Floats:
    likes = people.matrix(len(vectors))
    fans = likes[:, items].T
    means: Floats = fans @ unit(likes @ vectors) / (fans.sum(axis=1)[:, np.newaxis] + _FEW_FANS)
    return means
