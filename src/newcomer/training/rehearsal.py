"""Known people playing newcomers: the start of a history is shown, and the rest is wanted."""

from dataclasses import replace

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles

# How often a rehearsal shows nothing, a few clicks, and most of a history.
_KINDS = (0.1, 0.5, 0.4)
_FEW_CLICKS = 15
_MOST = (0.5, 1.0)
# Out of order now and then, so that what people met first can be recommended later too.
_SHUFFLED = 0.3
_ANONYMOUS = 0.2


def rehearse(likes: Profiles, rng: np.random.Generator) -> tuple[Profiles, Profiles]:
    """What is shown of each person and what is wanted, which is at least one of their likes."""
    count, people = len(likes), likes.people
    shuffled = (rng.random(count) < _SHUFFLED)[people]
    order = np.arange(len(people))
    order[shuffled] = order[shuffled][np.argsort(people[shuffled] + rng.random(shuffled.sum()))]
    described = np.where(rng.random(count) < _ANONYMOUS, MISSING, np.arange(count))
    mixed = replace(likes, items=likes.items[order], attributes=likes.attributes.take(described))
    shown = likes.places < _cuts(likes.lengths, rng)[people]
    return mixed.where(shown), mixed.where(~shown)


def _cuts(lengths: Ints, rng: np.random.Generator) -> Ints:
    count = len(lengths)
    few = np.minimum(lengths, _FEW_CLICKS) ** rng.random(count)
    most = lengths * rng.uniform(*_MOST, count)
    cuts = np.choose(rng.choice(3, count, p=_KINDS), [np.zeros(count), few, most])
    shortened: Ints = np.minimum(cuts.astype(np.int64), lengths - 1)
    return shortened
