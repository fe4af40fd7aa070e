"""From one person's history to candidates and their features. Training and serving both call it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.stored import Stored
from newcomer.core.times import EARLIEST_DATE
from newcomer.models.blend import kernels, schema
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.fitted import FittedSources
from newcomer.models.blend.schema import FEATURES, RETRIEVAL, VOTES, in_order, rows_of
from newcomer.models.live import neighbours
from newcomer.models.live.history import HOUR, History
from newcomer.models.live.log import COUNTS, TICKS, EventLog
from newcomer.models.live.neighbours import fans_before, has_event
from newcomer.models.live.votes import Votes, greatest

_EASE, _FOLLOWS, _NEIGHBOURS, _ATTRIBUTES, _GRAPH = map(
    VOTES.index, ("ease whole", "follows recent", "user knn", "attributes whole", "graph whole")
)
_RULES, CONFIDENCE = VOTES.index("rules"), FEATURES.index("rule confidence")
_PROXIED_COUNT = [*COUNTS].index("trend 25600")
_VOTES, _PRODUCTS, _PROXIES, _PERIODS, _OWN, _SEGMENT, _TRAITS = map(
    rows_of,
    (
        VOTES,
        schema.PRODUCTS,
        schema.PROXIES,
        schema.PERIODS,
        schema.OWN,
        schema.SEGMENT,
        schema.TRAITS,
    ),
)
_BY_VOTES, _BY_COUNTS = in_order(RETRIEVAL, VOTES), in_order(RETRIEVAL, (*COUNTS,))
_BY_ALS = in_order(RETRIEVAL, ("als whole", "als recent"))

# A model that has seen no event since its fit cannot know how old its trends are by now. After
# about so many, it is following the log.
_LIVE_TICKS = 100
# In a large catalog, these always get votes: the best for anyone, and the latest added.
_BESTSELLERS, _LATEST = 2000, 1000


class PersonVotes(NamedTuple):
    """What the sources say for one person, before any candidate is chosen.

    `scales` takes each row of `votes` to its usual size, and `unanimous` is the most that
    `rules` could give. `tastes` and `texts` are unit vectors for
    the ways of forgetting, and the first of `tastes` is ALS's. `moment` is the place in the log
    that the list is for. `retrieval` is every item's first-stage score.
    """

    history: History
    votes: Votes
    scales: Floats
    unanimous: float
    tastes: Floats
    texts: Floats
    leanings: Floats
    moment: int
    context: Floats
    retrieval: Floats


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

    def person(self, history: History, leanings: Floats) -> PersonVotes:
        fitted, content, log = self.fitted, self.content, self.log
        items, weights = history.items, history.weights
        moment, context = self._situation(history)
        votes = Votes.for_all(len(VOTES), len(self))
        if is_large := len(fitted.liked) > self.exact_items:
            votes = Votes.for_some(len(VOTES), len(self), self._always_voted)
        votes.add(_ATTRIBUTES, content.attributes.votes, items, weights)
        votes.add(_GRAPH, content.graph.votes, items, weights[:2])
        votes.add(_FOLLOWS, fitted.follows, items, weights[1::2].copy())
        votes.add(_EASE, fitted.ease, items, weights[:3])
        unanimous = neighbours.vote(votes, _NEIGHBOURS, log.index, len(log), history, moment)
        spreads = content.attributes.spread, content.graph.spread
        scales = kernels.vote_scales(votes, history, len(fitted.liked), *spreads)
        factors, segments = fitted.factors, fitted.segments
        tastes, texts = kernels.queries(factors.vectors, factors.directions, content.text, history)

        retrieval, used = self._standing.copy(), votes.used[0]
        voted = votes.items[1:used] if is_large else slice(None)
        if len(items):
            taste = _BY_ALS / np.float32(factors.spread) @ tastes[:2]
            by_taste = factors.vectors[voted] @ taste if is_large else taste @ factors.turned
            retrieval[voted] += (_BY_VOTES * scales) @ votes.table[:, 1:used] + by_taste
        if leanings.any():
            retrieval[: len(fitted.liked)] += RETRIEVAL["segment worth"] * leanings @ segments.axes
        return PersonVotes(
            history, votes, scales, unanimous, tastes, texts, leanings, moment, context, retrieval
        )

    def extract(self, person: PersonVotes, items: Ints) -> Floats:
        """`FEATURES` × items. No column depends on which others there are."""
        fitted, content, log, counts = self.fitted, self.content, self.log, self.log.counts
        factors, segments = fitted.factors, fitted.segments
        features, items = np.zeros((len(FEATURES), len(items)), np.float32), items.astype(np.int32)
        votes, scales = person.votes, person.scales
        given = votes.table.take(votes.columns[items], axis=1)
        features[_VOTES] = given * scales[:, np.newaxis]
        features[CONFIDENCE] = np.sqrt(given[_RULES] / (person.unanimous or 1)).clip(max=1)
        vectors = factors.vectors, factors.directions, factors.predicted, content.text
        kernels.products(
            person.tastes, person.texts, *vectors, factors.spread, items, features[_PRODUCTS]
        )
        trend = counts.table[_PROXIED_COUNT], self._count_scales[_PROXIED_COUNT]
        for knn, rows in zip(
            (content.attributes, content.graph), np.split(features[_PROXIES], 2), strict=True
        ):
            nearest = knn.nearest.indptr, knn.nearest.indices, knn.nearest.data
            kernels.proxies(*nearest, fitted.liked, votes, scales, *trend, items, rows)
        # The inverse sine tames the long tails.
        tailed = features[: _PROXIES.stop]
        np.arcsinh(tailed, out=tailed)
        if person.moment < len(log):
            kernels.periods(log.index, len(log), person.moment, items, features[_PERIODS])
        kernels.own_events(person.history, items, features[_OWN])
        kernels.segment(segments.usual, segments.axes, person.leanings, items, features[_SEGMENT])
        traits = features[_TRAITS]
        kernels.shares(counts.table, counts.totals, counts.fading, len(fitted.liked), items, traits)
        np.log(traits[: len(COUNTS)], out=traits[: len(COUNTS)])
        kernels.novelty(
            *(log.index, len(log), counts.first, counts.clock[TICKS], self.listed_at),
            *(fitted.listed, fitted.liked, segments.lift, factors.predicted),
            *(items, traits[len(COUNTS) : -4]),
        )
        traits[-4:-2], traits[-2:] = (
            k.traits.take(items, axis=1) for k in (content.attributes, content.graph)
        )
        return features

    def _situation(self, history: History) -> tuple[int, Floats]:
        """The moment that the list is for, and the `CONTEXT`.

        A history with old times that the log never had is from another source, and about its own
        period. One that the log has is of someone who is back, and the list is for now.
        """
        log, count, time = self.log, len(history.items), history.time
        gap, moment = log.now - time, len(log)
        is_dated = time >= EARLIEST_DATE
        backdated = gap > HOUR * is_dated
        if backdated and is_dated:
            then = log.moment_at(history.opened)
            is_too_old = then == 0 and log.earlier.clock[TICKS] > 0
            backdated = not (
                is_too_old or has_event(log.index, log.times, history.opener, history.opened, then)
            )
        if backdated:
            moment = log.moment_at(time)
        absent, liked = gap > HOUR and not backdated, self.fitted.liked
        fitted = np.count_nonzero(liked[history.items[history.items < len(liked)]])
        fans = fans_before(log.index, history.items[-1], len(log)) if count else 0
        live = -np.expm1(min(self.fitted_at - log.counts.clock[TICKS], 0) / _LIVE_TICKS)
        context = (
            *(1, not count, np.log1p(count) / 2, 1 / (1 + count), 1 / (1 + fitted)),
            *(count and np.isnan(time), backdated, absent, np.log(gap / HOUR) / 4 if absent else 0),
            *(1 / (1 + history.visit * (not absent)), history.visit == count and not absent),
            *(min(history.strengths.max(), 1) if count else 1, np.log1p(fans) / 4),
            *(live, live * (not count)),
        )
        return moment, np.array(context, np.float32)

    @cached_property
    def _count_scales(self) -> Floats:
        """What gives each count a root mean square of one."""
        table = self.log.counts.table * self.log.counts.fading.astype(np.float32)[:, np.newaxis]
        sizes = np.sqrt(np.vecdot(table, table) / len(self.fitted.liked))
        scales: Floats = (self.log.counts.fading / (sizes + 1e-3)).astype(np.float32)
        return scales

    @cached_property
    def _standing(self) -> Floats:
        """The part of the first-stage score that is the same for everyone."""
        fitted, table = self.fitted, self.log.counts.table
        standing: Floats = RETRIEVAL["predicted likes"] * fitted.factors.predicted[:, -1]
        standing[: len(fitted.liked)] *= ~fitted.liked
        standing[: len(fitted.liked)] += RETRIEVAL["segment worth"] * fitted.segments.usual
        standing[: table.shape[1]] += (_BY_COUNTS * self._count_scales) @ table
        return standing

    @cached_property
    def _always_voted(self) -> Ints:
        known = len(self.fitted.liked)
        latest = np.arange(max(known, len(self) - _LATEST), len(self))
        return np.append(greatest(self._standing[:known], _BESTSELLERS), latest)
