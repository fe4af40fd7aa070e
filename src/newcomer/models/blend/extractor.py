"""All that the blend knows of items: their content, the fitted sources, and the live log."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.fitted import FittedSources
from newcomer.models.blend.schema import RETRIEVAL, in_order
from newcomer.models.blend.sources import LiveArrays, Sources
from newcomer.models.live.history import Events
from newcomer.models.live.log import COUNTS, TICKS, EventLog
from newcomer.models.live.votes import greatest
from newcomer.numeric.jit import typed

_BY_COUNTS = in_order(RETRIEVAL, (*COUNTS,))
# A model that has seen no event since its fit cannot know how old its trends are by now. After
# about so many, it is following the log.
_LIVE_TICKS = 100
# In a large catalog, these always get votes: the best for anyone, and the latest added.
_BESTSELLERS, _LATEST = 2000, 1000


@dataclass(frozen=True, eq=False)
class FeatureExtractor(Stored):
    """The catalog's `content`, the `fitted` sources and the live `log`, for items `listed_at`.

    With more than `exact_items` at the fit, only items with votes and bestsellers are looked at.
    """

    content: ItemFeatures
    fitted: FittedSources
    log: EventLog
    listed_at: Floats
    exact_items: int
    # The log's clock at the fit.
    fitted_at: float

    def __len__(self) -> int:
        return len(self.content)

    def updated(self, catalog: Catalog, changed: Ints) -> "FeatureExtractor":
        content = self.content.updated(catalog, changed)
        fitted = self.fitted.updated(content, changed)
        return replace(self, content=content, fitted=fitted, listed_at=catalog.listing_times())

    def evidence(self, people: Profiles) -> tuple[Events, Floats]:
        """Their events, and what their attributes give each axis of the segments."""
        self.checked(people.items)
        return Events.of(people), typed(self.fitted.segments.weights(people.attributes), "f4")

    def checked(self, items: Ints) -> Ints:
        """As compiled code takes them. It checks no bounds of its own."""
        if len(items) and not 0 <= items.min() <= items.max() < len(self):
            raise IndexError(f"an item's position is outside the catalog of {len(self)}")
        return typed(items, "i4")

    @cached_property
    def sources(self) -> Sources:
        """What `features.py` and `candidates.py` read."""
        content, fitted, live = self.content, self.fitted.arrays, self._live()
        known, voted = len(fitted.liked), np.arange(len(self), dtype=np.int32)
        base_scores = RETRIEVAL["predicted likes"] * fitted.predicted[:, -1]
        base_scores[:known] *= ~fitted.liked
        base_scores[:known] += RETRIEVAL["segment worth"] * fitted.usual
        base_scores[: len(live.first)] += (_BY_COUNTS * live.scales) @ live.counts
        if known > self.exact_items:
            bestsellers = greatest(base_scores[:known], _BESTSELLERS)
            voted = np.append(voted[bestsellers], voted[known:][-_LATEST:])
        by_terms = content.attributes.arrays, content.graph.arrays
        text, listed_at = typed(content.text, "f4"), typed(self.listed_at, "f8")
        return Sources(fitted, *by_terms, live, text, listed_at, base_scores, voted)

    def _live(self) -> LiveArrays:
        log, counts = self.log, self.log.counts
        table, ticks = counts.table, float(counts.clock[TICKS])
        sizes = counts.fading * np.sqrt(np.vecdot(table, table) / len(self.fitted.liked))
        scales = (counts.fading / (sizes + 1e-3)).astype(np.float32)
        return LiveArrays(
            log.index,
            typed(log.by_kind, "f4"),
            typed(log.times, "f8"),
            table,
            counts.totals,
            counts.fading,
            scales,
            counts.first,
            ticks,
            log.now,
            is_whole=not log.earlier.clock[TICKS],
            liveness=float(-np.expm1(min(self.fitted_at - ticks, 0) / _LIVE_TICKS)),
        )
