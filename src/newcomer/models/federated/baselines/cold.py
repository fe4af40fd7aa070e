"""A baseline's cold client: it freezes what is shared, and fits what is private."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.federated.dice import Dice
from newcomer.models.closed import LAST
from newcomer.models.federated.alone import descend_alone
from newcomer.models.federated.attributes import Hashing
from newcomer.models.federated.baselines.content import ContentAxes
from newcomer.models.federated.baselines.network import Arrays, BaselineNetwork, Weights
from newcomer.models.federated.examples import Clicks
from newcomer.models.federated.scorer import FederatedScorer

_STEPS, _RATE = 30, 0.1
_PAIRS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class BaselineScorer(FederatedScorer):
    """`tables` has the items' `content` too. Without `axes`, a new item cannot be placed."""

    network: BaselineNetwork
    hashing: Hashing
    tables: dict[str, Overlay]
    layers: Arrays
    start: Arrays
    axes: ContentAxes | None

    def predict(self, events: Profiles, items: Ints) -> Floats:
        given = self.layers | {"attributes": self.hashing.dense(events.attributes)}
        own = given | self._private(events, given)
        scores = np.empty((len(events), len(items)), np.float32)
        step = max(_PAIRS_AT_ONCE // len(events), 1)
        for first in range(0, len(items), step):
            rows = self._rows(items[np.newaxis, first : first + step])
            scores[:, first : first + step] = self.network.predict(np, own | rows)
        if self.axes is None and isinstance(self.feedback, Clicks):
            scores[:, items >= self.feedback.item_count] = LAST
        return scores

    def without_placing(self) -> "BaselineScorer":
        return replace(self, axes=None)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        """An item that was trained keeps its rows."""
        new = changed[changed >= len(self.tables["content"].base)]
        rows: Arrays = {
            name: np.zeros((len(new), t.base.shape[1])) for name, t in self.tables.items()
        }
        if self.axes is not None:
            rows["content"] = self.axes.vectors(dataset.catalog, new)
            rows |= self.network.new_rows(self.layers, rows["content"])
        tables = {name: table.with_rows(new, rows[name]) for name, table in self.tables.items()}
        return replace(self, tables=tables)

    def _private(self, events: Profiles, given: Weights) -> Arrays:
        items, targets, weights = self.feedback.examples(events, Dice.alike(len(events)))
        frozen = given | self._rows(items)

        def losses(xp: Any, private: Weights) -> Any:
            fit = self.network.losses(xp, frozen | private, self.feedback, targets, weights)
            return fit + self.network.penalty(xp, private, self.start)

        start = {name: np.tile(values, (len(events), 1, 1)) for name, values in self.start.items()}
        return descend_alone(losses, start, _STEPS, _RATE)

    def _rows(self, items: Ints) -> Arrays:
        return {name: table.gathered(items) for name, table in self.tables.items()}
