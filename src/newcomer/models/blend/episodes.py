"""Questions with known answers, cut from the past, for the ranker to learn from.

A *replay* plays the end of a dated log through the live statistics, and asks at moments of real
visits for the rest of the visit. A *holdout* keeps some people and items out altogether, and asks
for the rest of a history. Either way, the sources that are asked have not seen the answers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING
from newcomer.core.dataset import Dataset
from newcomer.core.events import EventBatch
from newcomer.core.profiles import Profiles
from newcomer.core.times import EARLIEST_DATE
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.extractor import FeatureExtractor
from newcomer.models.blend.fitted import FittedSources
from newcomer.models.blend.likes import weighted_likes
from newcomer.models.live.history import HOUR, strengths_of
from newcomer.models.live.log import TICKS, EventLog

# The shares of the log at which each replay starts and the next does.
_CUTS = (0.5, 0.75, 1.0)
# How often a replay asks a stranger, someone who is back, and after 1, up to 4 and more events.
_MOMENTS = (0.2, 0.25, 0.2, 0.2, 0.15)
# An item with no `listed_at` came up to this share of the log before its first event. Were it to
# come just then, every candidate with no events would be a hit.
_LEAD = 0.03
# How often a replay asks the model as it was fitted, as if no event had reached it since.
_UNFED = 0.08
_PARTS, _ENOUGH_PEOPLE, _MOST_PEOPLE = 5, 2400, 6000
_ITEM_PARTS = 10
# This share of the hidden items has been on offer for the last part of the log, and has had its
# events since, as if they came live.
_BARELY_SEEN, _SHORTEST_STAY = 0.3, 0.003
# How often a holdout shows nothing, a few events, and most of a history.
_LENGTHS, _FEW, _MOST = (0.12, 0.58, 0.3), 15, (0.5, 1.0)
# How often a question has no times, and no attributes.
_UNTIMED, _ANONYMOUS = 0.15, 0.1
# Likes that come without times are often favourites, from anywhere in a history.
_SCATTERED = 0.7


class Episode(NamedTuple):
    """One person as the `extractor` then stood, who went on to the `wanted` items."""

    extractor: FeatureExtractor
    person: Profiles
    offered: Mask
    wanted: Ints
    strengths: Floats


@dataclass(frozen=True, eq=False)
class Past:
    """A data set, and what all its fits share."""

    dataset: Dataset
    content: ItemFeatures
    by_kind: Floats
    exact_items: int
    seed: int

    def extractor(self, events: Mask | None = None, listed: Mask | None = None) -> FeatureExtractor:
        """Fitted on these events alone, with these items on offer. By default, on all."""
        profiles = self.dataset.profiles
        events = np.ones(len(profiles.items), bool) if events is None else events
        listed = np.ones(len(self.content), bool) if listed is None else listed
        likes = weighted_likes(profiles.where(events), self.by_kind)
        fitted = FittedSources.fit(likes, self.content, listed, self.seed)
        log, listed_at = self.log(events), self.dataset.catalog.listing_times()
        ticks = float(log.counts.clock[TICKS])
        return FeatureExtractor(self.content, fitted, log, listed_at, self.exact_items, ticks)

    def log(self, events: Mask) -> EventLog:
        return EventLog(self.by_kind).extended(self.events.take(np.flatnonzero(events[self.order])))

    def episodes(self, count: int, rng: np.random.Generator) -> Iterator[Episode]:
        """So many at most."""
        for part, share in self.parts(count):
            yield from part(share, rng)

    def parts(self, count: int) -> list[tuple[Callable[..., Iterator[Episode]], int]]:
        """Each part of the `episodes` and its share of the `count`. None needs another."""
        if not self.is_dated:
            return [(self.holdouts, count)]
        share = count // 2 // (len(_CUTS) - 1)
        replays = [(partial(self.replay, *cuts), share) for cuts in pairwise(_CUTS)]
        return [*replays, (self.holdouts, count // 2)]

    def replay(
        self, start: float, end: float, count: int, rng: np.random.Generator
    ) -> Iterator[Episode]:
        profiles, size = self.dataset.profiles, len(self.order)
        people, ranks = profiles.people, self.ranks
        done, arrivals = int(start * size), self._arrivals(rng)
        extractor = unfed = self.extractor(ranks < done, arrivals <= done)
        opens = (profiles.places == 0) | (np.diff(profiles.times, prepend=0) > HOUR)
        firsts = np.flatnonzero(opens)
        visits, ends = opens.cumsum() - 1, np.append(firsts[1:], size)
        places = np.arange(size) - firsts[visits]
        kinds = np.select(
            [profiles.places == 0, places == 0, places == 1, places <= 4], range(4), 4
        )
        asked = np.flatnonzero((ranks >= done) & (ranks < end * size) & (self.strengths > 0))
        # Every visit counts alike, however long.
        chances = 1 / np.where(kinds == 4, places, 1)[asked]
        chances *= (
            np.take(_MOMENTS, kinds[asked]) / np.bincount(kinds[asked], chances)[kinds[asked]]
        )
        moments = np.zeros(0, np.int64)
        if len(asked):
            moments = rng.choice(asked, min(count, len(asked)), False, chances / chances.sum())
        for event in moments[np.argsort(ranks[moments])].tolist():
            if ranks[event] > done:
                log = extractor.log.extended(self.events.take(slice(done, ranks[event])))
                extractor, done = replace(extractor, log=log), ranks[event]
            person = profiles.take(people[event : event + 1])
            person = person.where(
                np.arange(len(person.items)) < event - profiles.starts[people[event]]
            )
            person = _disguised(person, rng, untimed=places[event] > 0 and rng.random() < _UNTIMED)
            rest = slice(event, ends[visits[event]])
            asker, offered = extractor, arrivals <= done
            if rng.random() < _UNFED:
                asker, offered = unfed, unfed.fitted.listed
            yield Episode(asker, person, offered, profiles.items[rest], self.strengths[rest])

    def holdouts(self, count: int, rng: np.random.Generator) -> Iterator[Episode]:
        profiles, item_count = self.dataset.profiles, len(self.content)
        learners = np.random.default_rng(self.seed).permutation(self.learners)
        size = min(len(learners) // _PARTS, _MOST_PEOPLE)
        folds = int(np.clip(round(_ENOUGH_PEOPLE / size), 1, _PARTS))
        parts = np.array_split(rng.permutation(item_count), _ITEM_PARTS)
        ages = 1 - self.ranks / len(self.ranks)
        for fold in range(folds):
            people = learners[fold * size :][:size]
            others = ~np.isin(profiles.people, people)
            whole = self.extractor(others)
            for hidden in parts[fold::folds]:
                shares = np.ones(item_count)
                shares[hidden] = _SHORTEST_STAY ** rng.random(len(hidden))
                shares[hidden] *= rng.random(len(hidden)) < _BARELY_SEEN
                log = self.log(others & (ages < shares[profiles.items]))
                extractor = replace(whole, fitted=whole.fitted.without(hidden), log=log)
                for person in np.resize(rng.permutation(people), count // _ITEM_PARTS):
                    yield self._cut(extractor, person, rng)

    def _cut(self, extractor: FeatureExtractor, number: int, rng: np.random.Generator) -> Episode:
        profiles = self.dataset.profiles
        person, rows = (
            profiles.take(np.array([number])),
            slice(*profiles.starts[number : number + 2]),
        )
        length, places = len(person.items), np.arange(len(person.items))
        cuts = 0, min(length, _FEW) ** rng.random(), length * rng.uniform(*_MOST)
        untimed = rng.random() < _UNTIMED
        if np.isnan(person.times).all() or (untimed and rng.random() < _SCATTERED):
            places = rng.permutation(length)
        shown = places < int(cuts[np.searchsorted(np.cumsum(_LENGTHS), rng.random())])
        # Most people cannot have had a new item yet, so they want it wherever it lies.
        shown &= extractor.fitted.listed[person.items] | (rng.random() < 0.25)
        offered, wanted = np.ones(len(extractor), bool), person.items[~shown]
        visitor = _disguised(person.where(shown), rng, untimed=untimed)
        return Episode(extractor, visitor, offered, wanted, self.strengths[rows][~shown])

    def _arrivals(self, rng: np.random.Generator) -> Floats:
        """How many events had come when each item did. One with no events was always there."""
        size, listed_at = len(self.order), self.dataset.catalog.listing_times()
        items, firsts = np.unique(self.events.items, return_index=True)
        first, arrivals = np.full(len(listed_at), np.inf), np.zeros(len(listed_at))
        first[items], arrivals[items] = firsts, firsts - rng.uniform(0, _LEAD * size, len(items))
        given = np.minimum(self.events.times.searchsorted(listed_at), first)
        return np.where(np.isnan(listed_at), arrivals, given)

    @cached_property
    def order(self) -> Ints:
        """Of the data set's events, in the log."""
        return np.argsort(self.dataset.profiles.times, kind="stable")

    @cached_property
    def ranks(self) -> Ints:
        """Each event's place in the log."""
        return np.argsort(self.order)

    @cached_property
    def events(self) -> EventBatch:
        return EventBatch.of(self.dataset)

    @cached_property
    def strengths(self) -> Floats:
        events = self.dataset.profiles
        return strengths_of(events.opinions, self.by_kind[events.kinds], events.weights)

    @cached_property
    def learners(self) -> Ints:
        """The people with a like to show and one to want."""
        return np.flatnonzero(self.dataset.profiles.likes.lengths >= 2)

    @cached_property
    def is_dated(self) -> bool:
        times = self.dataset.profiles.times
        return bool(
            np.mean(times >= EARLIEST_DATE) > 0.9 and np.nanmax(times) - np.nanmin(times) > HOUR
        )


def _disguised(person: Profiles, rng: np.random.Generator, *, untimed: bool) -> Profiles:
    if rng.random() < _ANONYMOUS:
        person = replace(person, attributes=person.attributes.take(np.array([MISSING])))
    return replace(person, times=np.full_like(person.times, np.nan)) if untimed else person
