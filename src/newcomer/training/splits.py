"""Cutting histories into what a model is shown and what it must find, to train and to validate."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask, starts_of
from newcomer.core.catalog import MISSING
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.numeric.topk import rank
from newcomer.training.metrics import hits, ndcg

# How often an episode shows nothing, a few clicks, and most of a history.
_KINDS, _FEW_CLICKS, _MOST_SHARES = (0.1, 0.45, 0.45), 15, (0.6, 1.0)
# How often each kind shows likes from anywhere in the history, and not the first ones. What people
# tend to see early must still be recommended to someone who missed it.
_SHUFFLED = (0.0, 0.2, 0.5)
_ANONYMOUS = 0.2
_VALIDATION_SHARE, _FEWEST_USERS, _MOST_USERS = 0.1, 20, 500
_K, _SHORT_HISTORY, _LONG_HISTORY = 20, 3, 0.8


def cut_histories(
    profiles: Profiles,
    size: Ints | float,
    *,
    counted: Mask | None = None,
    rng: np.random.Generator | None = None,
) -> Mask:
    """Flag the start of each history, or with `rng`, of each history once shuffled.

    `size` is a number of events, for all or for each person. A float is a share, rounded down.
    If only some events are `counted`, the others before the last of those are flagged too.
    """
    people = profiles.people
    order = np.arange(len(people))
    if rng is not None:
        order = np.argsort(people << 32 | rng.integers(2**32, size=len(people)))
    so_far = starts_of(np.ones_like(order) if counted is None else counted[order].astype(np.int64))
    bounds = so_far[profiles.starts]
    counts = (np.diff(bounds) * size).astype(np.int64) if isinstance(size, float) else size
    shown = np.empty(len(people), bool)
    shown[order] = so_far[:-1] < (bounds[:-1] + counts)[people]
    return shown


def sample_episodes(likes: Profiles, rng: np.random.Generator) -> tuple[Profiles, Profiles]:
    """Known people as cold-start users: what is shown of each, and at least one like to find."""
    count, lengths = len(likes), likes.lengths
    kinds = rng.choice(len(_KINDS), count, p=_KINDS)
    few = np.minimum(lengths, _FEW_CLICKS) ** rng.random(count)
    most = lengths * rng.uniform(*_MOST_SHARES, count)
    sizes = np.minimum(np.choose(kinds, [np.zeros(count), few, most]).astype(np.int64), lengths - 1)
    shuffled = (rng.random(count) < np.take(_SHUFFLED, kinds))[likes.people]
    shown = np.where(shuffled, cut_histories(likes, sizes, rng=rng), cut_histories(likes, sizes))
    described = np.where(rng.random(count) < _ANONYMOUS, MISSING, np.arange(count))
    people = replace(likes.where(shown), attributes=likes.attributes.take(described))
    return people, likes.where(~shown)


class Episodes(NamedTuple):
    """What is shown of each person, the likes to find, and the ascending items to look among."""

    shown: Profiles
    wanted: Profiles
    items: Ints

    @classmethod
    def of(cls, likes: Profiles, shown: Mask, items: Ints) -> "Episodes":
        """Show the flagged likes and ask for the others. Drops people with nothing to find."""
        wanted = likes.where(~shown & np.isin(likes.items, items))
        asked = np.flatnonzero(wanted.lengths)
        return cls(likes.where(shown).take(asked), wanted.take(asked), items)

    def ndcg(self, scorer: Scorer) -> Floats:
        lists, _ = rank(scorer, self.shown, self.items, _K)
        return ndcg(hits(lists, self.wanted), self.wanted.lengths, _K)


class ValidationSplit(NamedTuple):
    """The data to train on, and episodes of the users left out of it. Small data has none."""

    train: Dataset
    episodes: tuple[Episodes, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, rng: np.random.Generator) -> "ValidationSplit":
        """Each validation user comes twice: with a short history and with a long one."""
        train, likes = hold_out_users(dataset, rng)
        if likes is None:
            return cls(train)
        short = cut_histories(likes, np.minimum(likes.lengths - 1, _SHORT_HISTORY))
        long = cut_histories(likes, _LONG_HISTORY, rng=rng)
        items = np.flatnonzero(~dataset.catalog.hidden)
        return cls(train, tuple(Episodes.of(likes, shown, items) for shown in (short, long)))

    def ndcg(self, scorer: Scorer) -> float:
        return float(np.mean([episodes.ndcg(scorer).mean() for episodes in self.episodes]))

    def validator(self, scorer: Callable[[], Scorer]) -> Callable[[], float] | None:
        return (lambda: self.ndcg(scorer())) if self.episodes else None


def hold_out_users(dataset: Dataset, rng: np.random.Generator) -> tuple[Dataset, Profiles | None]:
    """The data to train on and the likes of the others, if enough users can be spared.

    Those leave out hidden items, such as postage, which no list may hold.
    """
    likes = dataset.profiles.likes
    likes = likes.where(~dataset.catalog.hidden[likes.items])
    eligible = np.flatnonzero(likes.lengths >= 2)
    count = min(int(len(eligible) * _VALIDATION_SHARE), _MOST_USERS)
    if count < _FEWEST_USERS:
        return dataset, None
    held = np.sort(rng.choice(eligible, count, replace=False))
    return dataset.take_users(np.setdiff1d(np.arange(len(likes)), held)), likes.take(held)
