"""The live baselines: what is liked lately, and what people with the same latest items liked."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, field_validator

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.events import EventBatch, Heirs
from newcomer.core.model import Model
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.models.live import neighbours
from newcomer.models.live.history import Events, history_of, learn_strengths
from newcomer.models.live.log import EventLog
from newcomer.models.live.votes import empty_votes

_HALF_LIVES = [100, 400, 1600, 6400, 25_600]
_SESSION_ROWS = [neighbours.SOURCES.index(name) for name in ("session knn", "same visit")]
# Beside a neighbour's vote, the trend only orders the items that have few or none.
_TREND_WEIGHT = 0.01


class Trending(Model):
    name = "trending"
    personal = False
    live = True
    search: ClassVar = {"half_life": _HALF_LIVES}

    half_life: int = Field(1600, description="After so many events, a like counts half")

    @field_validator("half_life")
    @classmethod
    def _is_counted(cls, half_life: int) -> int:
        if half_life not in _HALF_LIVES:
            raise ValueError(f"Choose from: {', '.join(map(str, _HALF_LIVES))}")
        return half_life

    def fit(self, dataset: Dataset) -> Scorer:
        return TrendingScorer(_log_of(dataset), self.half_life)


class SessionKnn(Model):
    name = "session-knn"
    live = True

    def fit(self, dataset: Dataset) -> Scorer:
        return SessionKnnScorer(_log_of(dataset), Trending().half_life)


@dataclass(frozen=True, eq=False)
class TrendingScorer(Scorer):
    """A score is a count of people that fades."""

    log: EventLog
    half_life: int

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return np.tile(self.log.count(f"trend {self.half_life}", items), (len(profiles), 1))

    @property
    def now(self) -> float:
        return self.log.now

    def trending(self, items: Ints) -> Mask:
        return self.log.are_trending(items)

    @property
    def live(self) -> EventLog:
        return self.log

    def with_live(self, live: Stored | None) -> Self:
        assert isinstance(live, EventLog)
        return replace(self, log=live)

    def observed(self, events: EventBatch) -> Self:
        return replace(self, log=self.log.extended(events))

    def reassigned(self, heirs: Heirs) -> Self:
        return replace(self, log=self.log.reassigned(heirs))


@dataclass(frozen=True, eq=False)
class SessionKnnScorer(TrendingScorer):
    """The best item that a person has not had gets about 1. A stranger gets the trend."""

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        log, scores = self.log, super().score(profiles, items)
        known, events = len(log.counts.first), Events.of(profiles)
        everything = np.arange(known, dtype=np.int32)
        scores *= _TREND_WEIGHT / log.count(f"trend {self.half_life}", everything).max(initial=1e-9)
        for row in np.flatnonzero(profiles.lengths).tolist():
            history = history_of(events, row, log.by_kind)
            votes = empty_votes(len(neighbours.SOURCES), known, everything)
            neighbours.vote(votes, 0, log.index, len(log), history, len(log))
            sums = votes.table[_SESSION_ROWS]
            others = np.delete(sums, votes.columns[history.items[history.items < known]], axis=1)
            sums = (sums / (others.max(axis=1, keepdims=True) + 1e-20)).clip(max=1).mean(axis=0)
            scores[row, items < known] += sums[votes.columns[items[items < known]]]
        return scores


def _log_of(dataset: Dataset) -> EventLog:
    return EventLog(learn_strengths(dataset.profiles)).extended(EventBatch.of(dataset))
