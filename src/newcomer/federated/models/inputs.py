"""A client's events as examples, and its attributes as inputs."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from newcomer.core.arrays import Floats, Ints, rows_of, starts_of, take_rows
from newcomer.core.catalog import Kind, Table, number_in, values_in
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale
from newcomer.core.stored import Stored
from newcomer.federated.engine.rng import ClientRng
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
    """Equation 2's examples and loss. `xp` is PyTorch on a warm client, and NumPy on a cold one."""

    @abstractmethod
    def events(self, profiles: Profiles) -> Profiles:
        """The events that count, one for each item."""

    @abstractmethod
    def examples(self, events: Profiles, rng: ClientRng) -> Examples: ...

    @abstractmethod
    def loss(self, xp: Any, predictions: Any, targets: Any) -> Any:
        """Of each example."""

    def shown(self, predictions: Floats) -> Floats:
        """As a user should see them."""
        return predictions


@dataclass(frozen=True)
class RatingFeedback(Feedback):
    """Every scale is taken to run from −2 to 2, so that one set of penalties suits them all."""

    scale: Scale

    def events(self, profiles: Profiles) -> Profiles:
        return profiles.rated

    def examples(self, events: Profiles, rng: ClientRng) -> Examples:
        low, high = self.scale.low, self.scale.high
        targets = 4 * (events.ratings - low) / (high - low) - 2
        return Examples.of(events.starts, events.items, targets, np.ones_like(targets))

    def loss(self, xp: Any, predictions: Any, targets: Any) -> Any:
        return (predictions - targets) ** 2 / 2

    def shown(self, predictions: Floats) -> Floats:
        low, high = self.scale.low, self.scale.high
        return np.clip(low + (predictions + 2) * ((high - low) / 4), low, high)


@dataclass(frozen=True)
class ClickFeedback(Feedback):
    """Each like comes with some `negatives`, drawn from the first `item_count` items.

    They are drawn from all that the client has not liked, so they hide no test item.
    """

    item_count: int
    negatives: int = 4

    def events(self, profiles: Profiles) -> Profiles:
        return profiles.likes

    def examples(self, events: Profiles, rng: ClientRng) -> Examples:
        counts = np.minimum(events.lengths * self.negatives, self.item_count)
        draws = rng.child("negatives").uniform(int(counts.max(initial=0)))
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


# No client knows the others' numbers, so ranges are fixed: how many to a doubling, and an offset.
# The first two overlap and suit ages and amounts. The third suits years and small codes.
_RANGES = ((2, 0.0), (2, 0.5), (128, 0.0))


@dataclass(frozen=True)
class AttributeHashing(Stored):
    """A client's attributes as a fixed number of inputs, so that no list of values is shared.

    In a `mixed` column, each cell is a number or a category by its own looks.
    """

    columns: dict[str, Kind | Literal["mixed"]]
    size: int = 1024

    @classmethod
    def of(cls, people: Table, *, mixed: bool = False) -> "AttributeHashing":
        """Free text is left out: it would tell one person from all others."""
        kinds = {name: c.kind for name, c in people.columns.items() if c.kind != "text"}
        return cls({name: "mixed" if mixed else kind for name, kind in kinds.items()})

    def inputs(self, people: Table) -> tuple[Ints, Floats]:
        """Each person's distinct inputs, padded, and a one for each that is no padding."""
        pairs = [np.zeros(0, np.int64)]
        for name in self.columns.keys() & people.columns.keys():
            cells, codes = people.columns[name].distinct()
            each = [self._inputs_of(name, cell) for cell in cells]
            starts, uses = take_rows(starts_of(np.array([*map(len, each)], np.int64)), codes)
            inputs = np.array([number for cell in each for number in cell], np.int64)
            pairs.append(rows_of(starts) * self.size + inputs[uses])
        owners, inputs = np.divmod(np.unique(np.concatenate(pairs)), self.size)
        starts = starts_of(np.bincount(owners, minlength=people.size))
        return padded(starts, inputs), padded(starts, np.ones(len(inputs), np.float32))

    def dense(self, people: Table) -> Floats:
        """People × 1 × `size`."""
        inputs, ones = self.inputs(people)
        dense = np.zeros((people.size, 1, self.size), np.float32)
        dense[ones.nonzero()[0], 0, inputs[ones > 0]] = 1
        return dense

    def _inputs_of(self, name: str, cell: str) -> list[int]:
        kind, number = self.columns[name], number_in(cell)
        is_number = not math.isnan(number) if kind == "mixed" else kind == "number"
        values = _ranges(number) if is_number else values_in(cell)
        keys = (f"{name}\0{value}".encode(errors="surrogatepass") for value in values)
        return [xxh3_64_intdigest(key) % self.size for key in keys]


def _ranges(number: float) -> list[str]:
    if math.isnan(number):
        return []
    doublings = math.asinh(number) / math.log(2)
    return [f"{n} {offset} {math.floor(n * doublings + offset)}" for n, offset in _RANGES]
