"""Known people playing newcomers: the start of a history is shown, and the rest is wanted."""

from dataclasses import replace

import numpy as np

from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.training.validation import random_places

# How often a rehearsal shows nothing, a few clicks, and most of a history.
_KINDS = (0.1, 0.45, 0.45)
# How often each kind shows likes from anywhere in the history, and not the first ones. What people
# tend to meet early must still be recommended to someone who missed it.
_SCATTERED = (0.0, 0.2, 0.5)
_FEW_CLICKS = 15
_MOST = (0.6, 1.0)
_ANONYMOUS = 0.2


def rehearse(likes: Profiles, rng: np.random.Generator) -> tuple[Profiles, Profiles]:
    """What is shown of each person and what is wanted, which is at least one of their likes."""
    count, people, lengths = len(likes), likes.people, likes.lengths
    kinds = rng.choice(len(_KINDS), count, p=_KINDS)
    few = np.minimum(lengths, _FEW_CLICKS) ** rng.random(count)
    most = lengths * rng.uniform(*_MOST, count)
    cuts = np.minimum(np.choose(kinds, [np.zeros(count), few, most]).astype(np.int64), lengths - 1)

    scattered = rng.random(count) < np.take(_SCATTERED, kinds)
    shown = np.where(scattered[people], random_places(likes, rng), likes.places) < cuts[people]
    described = np.where(rng.random(count) < _ANONYMOUS, MISSING, np.arange(count))
    visitors = replace(likes.where(shown), attributes=likes.attributes.take(described))
    return visitors, likes.where(~shown)
