"""The evidence about people. A model never sees a user's id, only this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from newcomer.core.arrays import (
    Floats,
    Ints,
    Mask,
    lengths_of,
    places_in_row,
    rows_of,
    starts_of,
    take_rows,
)
from newcomer.core.catalog import Table
from newcomer.core.scale import LIKE
from newcomer.core.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EVENT_COLUMNS = ("items", "opinions", "ratings", "weights", "times", "kinds")
# For so few, a set is quicker than sorting.
_FEW_EVENTS = 200


class EventKind(IntEnum):
    """`NONE` is a row with no kind, or an unknown one. `UNCART` is a removal from the cart."""

    NONE = 0
    VIEW = 1
    CLICK = 2
    CART = 3
    PURCHASE = 4
    LIKE = 5
    RATE = 6
    DISLIKE = 7
    RETURN = 8
    UNCART = 9
    IMPRESSION = 10
    UNLIKE = 11
    UNDISLIKE = 12
    UNRATE = 13


# Interest in an item that the person does not have yet.
BROWSING = (EventKind.VIEW, EventKind.CLICK, EventKind.CART)


@dataclass(frozen=True, eq=False)
class Profiles(Stored):
    """The events and attributes of one person or many.

    Person `p` has the events `starts[p]:starts[p + 1]`, oldest first, and may have an item more
    than once. `items` are positions in the catalog, and `opinions` are `LIKE`, `SEEN` or
    `DISLIKE`. `kinds` are `EventKind`s. A rating or time that was not given is NaN, and a weight 1.
    """

    starts: Ints
    items: Ints
    opinions: Ints
    ratings: Floats
    weights: Floats
    times: Floats
    kinds: Ints
    attributes: Table

    @classmethod
    def from_events(
        cls,
        attributes: Table,
        people: Ints,
        items: Ints,
        *,
        opinions: Ints | None = None,
        ratings: Floats | None = None,
        weights: Floats | None = None,
        times: Floats | None = None,
        kinds: Ints | None = None,
    ) -> "Profiles":
        """Group events by person, a row of `attributes`, and put each person's in time order.

        Ties keep the order given, and an event with no time follows that person's earlier ones.
        """
        count = len(items)
        order = np.argsort(people, kind="stable") if times is None else _time_order(people, times)
        return cls(
            starts_of(np.bincount(people, minlength=attributes.size)),
            items[order].astype(np.int32, copy=False),
            np.full(count, LIKE, np.int8) if opinions is None else opinions[order].astype(np.int8),
            np.full(count, np.nan, "f4") if ratings is None else ratings[order].astype("f4"),
            np.ones(count, "f4") if weights is None else weights[order].astype("f4"),
            np.full(count, np.nan) if times is None else times[order].astype(np.float64),
            np.zeros(count, np.int8) if kinds is None else kinds[order].astype(np.int8),
            attributes,
        )

    @classmethod
    def liking(cls, histories: Iterable[Iterable[int]]) -> "Profiles":
        """People with no attributes, each of whom liked the given items in that order."""
        rows = [np.fromiter(history, np.int32) for history in histories]
        people = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        return cls.from_events(Table(len(rows)), people, np.concatenate([people[:0], *rows]))

    @classmethod
    def stacked(cls, parts: Sequence["Profiles"]) -> "Profiles":
        """The people of a few small sets, one set after another."""
        if len(parts) == 1:
            return parts[0]
        starts = starts_of(np.concatenate([part.lengths for part in parts]))
        rows = [part.attributes.row(n) for part in parts for n in range(len(part))]
        return cls(starts=starts, attributes=Table.of(*rows), **_joined_columns(parts))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return lengths_of(self.starts)

    @property
    def people(self) -> Ints:
        """Whose each event is."""
        return rows_of(self.starts)

    @property
    def places(self) -> Ints:
        """How many of the same person's events came before each event."""
        return places_in_row(self.starts)

    @property
    def ages(self) -> Ints:
        """How many of the same person's events came after each event."""
        return self.starts[1:].repeat(self.lengths) - np.arange(1, len(self.items) + 1)

    def take(self, people: Ints) -> "Profiles":
        starts, events = take_rows(self.starts, people)
        return self._with(events, starts, self.attributes.take(people))

    def between(self, first: int, end: int) -> "Profiles":
        """As `take` for a range of people, but it copies no event."""
        starts, attributes = (
            self.starts[first : end + 1],
            self.attributes.take(np.arange(first, end)),
        )
        return self._with(slice(starts[0], starts[-1]), starts - starts[0], attributes)

    def where(self, events: Mask) -> "Profiles":
        """The same people with only the flagged events."""
        if np.count_nonzero(events) == len(events):
            return self
        kept = np.flatnonzero(events)
        return self._with(kept, np.searchsorted(kept, self.starts), self.attributes)

    def with_items(self, items: Ints) -> "Profiles":
        """As `replace`, whose own work takes longer than a short list can spare."""
        said = self.opinions, self.ratings, self.weights, self.times, self.kinds
        return Profiles(self.starts, items, *said, self.attributes)

    def distinct(self, *, first: bool = False) -> "Profiles":
        """One event for each person and item, the latest or the `first`, with the total weight."""
        if len(self.items) <= _FEW_EVENTS and len(set(self.items.tolist())) == len(self.items):
            return self
        pairs = self.people << 32 | self.items
        ordered = np.sort(pairs)
        if (differs := ordered[1:] != ordered[:-1]).all():
            return self
        order = pairs.argsort(kind="stable")
        runs = np.append(0, differs.nonzero()[0] + 1)
        chosen = order[runs if first else np.append(runs[1:], len(pairs)) - 1]
        weights, keep = self.weights.copy(), np.zeros(len(pairs), bool)
        weights[chosen], keep[chosen] = np.add.reduceat(self.weights[order], runs), True
        return replace(self, weights=weights).where(keep)

    @cached_property
    def likes(self) -> "Profiles":
        """Each item that a person's latest word on is a like, once."""
        latest = self.distinct()
        likes = latest.where(latest.opinions == LIKE)
        # A copy, because caching `self` would make a cycle that keeps large arrays alive.
        return likes.with_items(likes.items)

    @cached_property
    def rated(self) -> "Profiles":
        """Each person's latest rating of each item."""
        return replace(self.where(~np.isnan(self.ratings)).distinct())

    @cached_property
    def people_per_item(self) -> Ints:
        """How many people have interacted with each item, up to the last that anyone has."""
        return np.bincount(self.distinct().items)

    def fans_of(self, items: Ints) -> Ints:
        """The people who like any of the items, in ascending order."""
        return np.unique(self.likes.people[np.isin(self.likes.items, items)])

    def followed_by(self, more: "Profiles") -> "Profiles":
        """Person by person, this evidence and `more`, which may hold further people."""
        attributes = self.attributes.grown(len(more)).filled_from(more.attributes)
        people = np.concatenate([self.people, more.people])
        return Profiles.from_events(attributes, people, **_joined_columns([self, more]))

    def matrix(self, item_count: int, values: Floats | None = None) -> "csr_array":
        """People × items, holding `values` or ones. Items past `item_count` are left out."""
        from scipy.sparse import csr_array

        inside = self.items < item_count
        values = np.ones(len(inside), np.float32) if values is None else values
        cells = (self.people[inside].astype(np.int32), self.items[inside])
        return csr_array((values[inside], cells), shape=(len(self), item_count))

    def _with(self, events: Ints | slice, starts: Ints, attributes: Table) -> "Profiles":
        columns = {name: getattr(self, name)[events] for name in EVENT_COLUMNS}
        return Profiles(starts=starts, attributes=attributes, **columns)


def _joined_columns(parts: Sequence[Profiles]) -> dict[str, Any]:
    return {name: np.concatenate([getattr(p, name) for p in parts]) for name in EVENT_COLUMNS}


def _time_order(people: Ints, times: Floats) -> Ints:
    """As `np.lexsort((times, people))`, and several times quicker on a large log.

    Complex numbers compare by their real part first, and once grouped have a short way to move.
    """
    grouped = np.arange(len(people))
    grouped |= people.astype(np.int64) << 32
    grouped.sort()
    keys = np.empty(len(people), np.complex128)
    keys.real = grouped >> 32
    grouped &= 2**32 - 1
    keys.imag = times[grouped]
    if (untimed := np.isnan(keys.imag)).any():
        keys.imag[untimed] = -np.inf
        # The same person's latest time so far.
        keys[untimed] = np.maximum.accumulate(keys)[untimed]
    return grouped[np.argsort(keys, kind="stable")]


# One person of whom nothing is known.
STRANGER = Profiles.liking([[]])
