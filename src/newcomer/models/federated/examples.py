"""A client's events as examples to fit, and the loss on them: equation 2."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, starts_of
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale
from newcomer.core.stored import Stored
from newcomer.federated.dice import Dice
from newcomer.numeric.padding import padded


class Examples(NamedTuple):
    """Clients × distinct items. Padding has the weight 0."""

    items: Ints
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, starts: Ints, items: Ints, targets: Floats, weights: Floats) -> "Examples":
        numbers = (padded(starts, values.astype(np.float32)) for values in (targets, weights))
        return cls(padded(starts, items.astype(np.int64)), *numbers)


class Feedback(Stored, ABC):
    """`xp` is PyTorch on a warm client, and NumPy on a cold one."""

    @abstractmethod
    def events(self, profiles: Profiles) -> Profiles:
        """The events that count, one for each item."""

    @abstractmethod
    def examples(self, events: Profiles, dice: Dice) -> Examples: ...

    @abstractmethod
    def loss(self, xp: Any, predictions: Any, targets: Any) -> Any:
        """Of each example."""

    def shown(self, predictions: Floats) -> Floats:
        """As a user should see them."""
        return predictions


@dataclass(frozen=True)
class Ratings(Feedback):
    """Every scale is taken to run from −2 to 2, so that one set of penalties suits them all."""

    scale: Scale

    def events(self, profiles: Profiles) -> Profiles:
        return profiles.rated

    def examples(self, events: Profiles, dice: Dice) -> Examples:
        low, high = self.scale.low, self.scale.high
        targets = 4 * (events.ratings - low) / (high - low) - 2
        return Examples.of(events.starts, events.items, targets, np.ones_like(targets))

    def loss(self, xp: Any, predictions: Any, targets: Any) -> Any:
        return (predictions - targets) ** 2 / 2

    def shown(self, predictions: Floats) -> Floats:
        low, high = self.scale.low, self.scale.high
        return np.clip(low + (predictions + 2) * ((high - low) / 4), low, high)


@dataclass(frozen=True)
class Clicks(Feedback):
    """Each like comes with some `negatives`, drawn from the first `item_count` items.

    They are drawn from all that the client has not liked, so they hide no test item.
    """

    item_count: int
    negatives: int = 4

    def events(self, profiles: Profiles) -> Profiles:
        return profiles.likes

    def examples(self, events: Profiles, dice: Dice) -> Examples:
        counts = np.minimum(events.lengths * self.negatives, self.item_count)
        draws = dice.to("negatives").uniform(int(counts.max(initial=0)))
        people, places = np.nonzero(np.arange(draws.shape[1]) < counts[:, np.newaxis])
        drawn = (draws[people, places].astype(np.float64) * self.item_count).astype(np.int64)
        # The lowest bit puts a like before a negative for the same item, and so keeps the like.
        keys = np.sort(
            np.append((events.people << 32 | events.items) << 1, (people << 32 | drawn) << 1 | 1)
        )
        keys = keys[np.diff(keys >> 1, prepend=-1) != 0]
        starts = starts_of(np.bincount(keys >> 33, minlength=len(events)))
        return Examples.of(starts, keys >> 1 & 0xFFFFFFFF, 1.0 - (keys & 1), np.ones(len(keys)))

    def loss(self, xp: Any, predictions: Any, targets: Any) -> Any:
        return xp.logaddexp(0 * targets, predictions) - targets * predictions


def latest(events: Profiles, most: int) -> Profiles:
    return events.where(events.ages < most)
