"""Cutting histories into what a model is shown and what it must find."""

from dataclasses import replace

import numpy as np

from newcomer.core.arrays import Flags, Ints, starts_of
from newcomer.core.dataset import Dataset
from newcomer.core.errors import warn
from newcomer.core.model import Task
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.evaluation.plan import Plan

REVEALED_SHARE = 0.8
_SORTED_SHARE, _FEWEST_TIES = 0.95, 100


def is_click(profiles: Profiles, task: Task) -> Flags:
    """The events that a task counts: likes, or ratings."""
    clicks: Flags = ~np.isnan(profiles.ratings) if task == "rating" else profiles.opinions == LIKE
    return clicks


def firsts(profiles: Profiles, events: Flags) -> Flags:
    """Of the flagged events, each person's first with each item."""
    flagged = np.flatnonzero(events)
    _, first = np.unique(_pairs(profiles)[flagged], return_index=True)
    chosen = np.zeros(len(events), bool)
    chosen[flagged[first]] = True
    return chosen


def counts_of(profiles: Profiles, events: Flags) -> Ints:
    return np.bincount(profiles.people[events], minlength=len(profiles))


def revealed_counts(counts: Ints) -> Ints:
    return (counts * REVEALED_SHARE).astype(np.int64)


def through(profiles: Profiles, counted: Flags, counts: Ints) -> Flags:
    """Each person's events, up to and including the one that completes their count."""
    so_far = starts_of(counted.astype(np.int64))
    people = profiles.people
    return so_far[:-1] - so_far[profiles.starts[people]] < counts[people]


def answers(shown: Profiles, later: Profiles, plan: Plan) -> Profiles:
    """What the later events ask a model to find. Only with `repeats` may it have been shown."""
    if not plan.repeats:
        wanted = later.rated if plan.task == "rating" else later.likes
        return wanted.where(~np.isin(_pairs(wanted), _pairs(shown)))
    latest = shown.distinct()
    order = np.argsort(_pairs(latest))
    again = np.flatnonzero(np.isin(_pairs(later), _pairs(latest)))
    before = order[np.searchsorted(_pairs(latest)[order], _pairs(later)[again])]
    counted = np.ones(len(later.items), bool)
    # A second row with the same time is the same purchase, and what was not liked is never listed.
    counted[again] = (later.times[again] != latest.times[before]) & (
        latest.opinions[before] == LIKE
    )
    return later.where(counted).likes


def unsorted(dataset: Dataset, seed: int) -> Dataset:
    """Shuffle the events that time does not order, if they were listed by item id.

    Row order stands in for time, but in such a file a model would score by learning the ids.
    """
    profiles, names = dataset.profiles, dataset.catalog.items.names
    times, people = np.nan_to_num(profiles.times), profiles.people
    tied = (np.diff(people) == 0) & (np.diff(times) == 0)
    as_text = np.argsort(sorted(range(len(names)), key=names.__getitem__))
    as_numbers = np.argsort(np.lexsort((as_text, np.fromiter(map(len, names), int))))
    telling = tied & (np.diff(profiles.items) != 0)
    if telling.sum() < _FEWEST_TIES:
        return dataset
    rising = [np.mean(np.diff(by[profiles.items])[telling] > 0) for by in (as_text, as_numbers)]
    if max(rising) < _SORTED_SHARE:
        return dataset
    if np.isnan(profiles.times).all():
        warn("Each user's rows are sorted by item, not by time, so their clicks are shuffled.")
    # One draw for a run's every row of an item, so that the latest word on it stays the latest.
    runs = np.append(0, np.cumsum(~tied))
    _, pairs = np.unique(runs << 32 | profiles.items, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(pairs))[pairs], runs))
    columns = ("items", "opinions", "ratings", "weights")
    shuffled = replace(profiles, **{name: getattr(profiles, name)[order] for name in columns})
    return replace(dataset, profiles=shuffled)


def _pairs(profiles: Profiles) -> Ints:
    return profiles.people << 32 | profiles.items
