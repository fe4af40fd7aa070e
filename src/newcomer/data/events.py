"""Tables of interactions as events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Ids, Table
from newcomer.core.dataset import GUEST
from newcomer.core.errors import warn
from newcomer.core.events import EventBatch, keys_of
from newcomer.core.profiles import EventKind, Profiles
from newcomer.core.receipts import Hashes, hashed, mixed
from newcomer.core.scale import DISLIKE, LIKE, SEEN, Scale
from newcomer.data.cells import Factorised, ids_in
from newcomer.data.event_kinds import OUTSIDE_HISTORY, not_undone
from newcomer.data.numbers import numbers_in
from newcomer.data.sheet import Sheet
from newcomer.data.times import times_in
from newcomer.data.weights import weights_in

# The columns that a data set does not keep row by row.
LABELS = ("session", "id")


@dataclass(frozen=True, eq=False)
class EventTable:
    """The rows of one table that count. A column that it lacks is None, an empty cell NaN."""

    users: Factorised
    items: Factorised
    ratings: Floats | None
    weights: Floats | None
    # Each row's `EventKind`.
    kinds: Ints | None
    times: Floats | None
    # The table's lines, for messages, and its `LABELS`. All its text would double the memory used.
    lines: Sheet
    # The hash of each row's `id`, or zero.
    ids: Hashes | None = None
    # The `keys` of rows that were sent under another user, before a merge, or zero.
    sent_keys: Hashes | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def keys(self) -> Hashes:
        """As in `Receipts`, and zero for a row with no id."""
        if self.ids is None:
            return np.zeros(len(self), np.uint64)
        keys = mixed(self.ids, hashes_of(self.users), hashes_of(self.items))
        if self.sent_keys is not None:
            keys = np.where(self.sent_keys == 0, keys, self.sent_keys)
        return np.where(self.ids == 0, self.ids, keys)

    def where(self, kept: Mask) -> "EventTable":
        """With no trace of the users and items that only the other rows name."""
        if kept.all() and self.sent_keys is None:
            return self
        arrays = {n: a[kept] for n, a in vars(self).items() if isinstance(a, np.ndarray)}
        users, items = _compacted(self.users, kept), _compacted(self.items, kept)
        lines = self.lines.where(pl.Series(kept))
        return replace(self, users=users, items=items, lines=lines, **arrays)


class EventRows(NamedTuple):
    """Events in a data set's positions, in the order in which they came."""

    people: Ints
    items: Ints
    opinions: Ints
    ratings: Floats | None
    weights: Floats | None
    times: Floats | None
    kinds: Ints | None = None

    @classmethod
    def of(cls, profiles: Profiles) -> "EventRows":
        said = profiles.opinions, profiles.ratings, profiles.weights, profiles.times
        kinds = profiles.kinds if profiles.kinds.any() else None
        return cls(profiles.people, profiles.items, *said, kinds)

    @classmethod
    def of_tables(
        cls, tables: Sequence[EventTable], users: Ids, items: Ids, scale: Scale | None
    ) -> "EventRows":
        return cls.joined(
            [
                cls.of_table(t, t.users.positions_in(users), t.items.positions_in(items), scale)
                for t in tables
            ]
        )

    @classmethod
    def of_table(
        cls, table: EventTable, people: Ints, items: Ints, scale: Scale | None
    ) -> "EventRows":
        said = table.ratings, table.weights, table.kinds
        opinions, weights = opinions_of(len(table), *said, scale)
        return cls(people, items, opinions, table.ratings, weights, table.times, table.kinds)

    @classmethod
    def joined(cls, parts: Sequence["EventRows"]) -> "EventRows":
        """A column that no part has stays None."""
        parts = [part for part in parts if len(part.people)] or [cls.of(Profiles.liking([]))]
        if len(parts) == 1:
            return parts[0]
        filled = zip(*(part.filled() for part in parts), strict=True)
        is_given = (any(each is not None for each in c) for c in zip(*parts, strict=True))
        both = zip(filled, is_given, strict=True)
        return cls._make(np.concatenate(column) if given else None for column, given in both)

    def filled(self) -> list[NDArray[Any]]:
        blanks = (0, 0, 0, np.float32("nan"), np.float32(1), np.nan, np.int8(EventKind.NONE))
        both = zip(self, blanks, strict=True)
        count = len(self.people)
        return [np.broadcast_to(np.array(blank), count) if c is None else c for c, blank in both]

    def take(self, rows: Ints) -> "EventRows":
        columns: list[Any] = [None if column is None else column[rows] for column in self]
        return EventRows(*columns)

    def batch(self, users: Ids) -> EventBatch:
        """For a live model: those that may enter a history."""
        people, items, opinions, _, weights, times, kinds = self.filled()
        named, numbers = np.unique(people, return_inverse=True)
        keys = keys_of(users.take(named))[numbers]
        events = EventBatch(keys, items, opinions, kinds, weights, times)
        return events.take(np.flatnonzero(~np.isin(kinds, OUTSIDE_HISTORY)))

    def profiles(self, attributes: Table) -> Profiles:
        """Without what was taken back, and without the events of unknown items."""
        profiles = Profiles.from_events(
            attributes,
            self.people,
            self.items,
            opinions=self.opinions,
            ratings=self.ratings,
            weights=self.weights,
            times=self.times,
            kinds=self.kinds,
        )
        if self.kinds is not None:
            pairs = (profiles.people.astype(np.int64) << 32) + profiles.items
            profiles = profiles.where(not_undone(pairs, profiles.opinions, profiles.kinds))
        return profiles.where(profiles.items != MISSING)


def read_events(sheets: Sequence[Sheet]) -> list[EventTable]:
    return [_events_in(sheet) for sheet in sheets]


def profiles_of(
    tables: Sequence[EventTable], users: Ids, items: Ids, scale: Scale | None, before: Profiles
) -> Profiles:
    """A profile for each of `users`, of whom the first are known from `before`."""
    rows = EventRows.joined(
        [EventRows.of(before), EventRows.of_tables(tables, users, items, scale)]
    )
    return rows.profiles(before.attributes.grown(len(users)))


def opinions_of(
    count: int,
    ratings: Floats | None,
    weights: Floats | None,
    kinds: Ints | None,
    scale: Scale | None,
) -> tuple[Ints, Floats | None]:
    """What each of so many events says of its item, and how much it weighs."""
    opinions = np.full(count, LIKE, np.int8)
    if weights is not None:
        # A return says that the item is not liked, but is no amount to set against other rows.
        weights = np.maximum(np.nan_to_num(weights, nan=1), 0)
        opinions[weights == 0] = SEEN
    if kinds is not None:
        opinions[kinds == EventKind.DISLIKE] = DISLIKE
    if ratings is not None and scale is not None:
        opinions = np.where(np.isnan(ratings), opinions, scale.opinions(ratings))
    return opinions, weights


def hashes_of(ids: Factorised) -> Hashes:
    """Zero where there is none."""
    return np.append(hashed(ids.names), np.uint64(0))[ids.codes]


def _compacted(ids: Factorised, kept: Mask) -> Factorised:
    used, codes = np.unique(ids.codes[kept], return_inverse=True)
    return Factorised([ids.names[code] for code in used.tolist()], codes.astype(np.int32))


def _events_in(sheet: Sheet) -> EventTable:
    items, users = ids_in(sheet, "item"), _people_in(sheet)
    nobody = pl.Series(users.codes == MISSING)
    if nobody.any():
        cure = "Name the user, or give guests' rows a 'session' such as the order's number."
        if nobody.all():
            raise sheet.fault(0, "no row has a user", cure)
        warn(f"{sheet.places(nobody)}: skipped for want of a user. {cure}")
        sheet, kept = sheet.where(~nobody), users.codes != MISSING
        items, users = (
            Factorised(items.names, items.codes[kept]),
            Factorised(users.names, users.codes[kept]),
        )
    weights, kinds = weights_in(sheet)
    return EventTable(
        users,
        items,
        ratings=_ratings_in(sheet) if "rating" in sheet else None,
        weights=weights,
        kinds=kinds,
        times=times_in(sheet, "timestamp") if "timestamp" in sheet else None,
        lines=sheet.select(*(label for label in LABELS if label in sheet)),
        ids=hashes_of(ids_in(sheet, "id", optional=True)) if "id" in sheet else None,
    )


def _ratings_in(sheet: Sheet) -> Floats:
    ratings, unrated = numbers_in(sheet, "rating"), sheet.reading.get("unrated")
    return ratings if unrated is None else np.where(ratings == np.float32(unrated), np.nan, ratings)


def _people_in(sheet: Sheet) -> Factorised:
    """Each row's user, or failing that its session as a guest."""
    users = Factorised([], np.full(len(sheet), MISSING, np.int32))
    if "user" in sheet:
        users = ids_in(sheet, "user", optional=True)
    unnamed = users.codes == MISSING
    if "session" not in sheet or not unnamed.any():
        return users
    sessions = ids_in(sheet.where(pl.Series(unnamed)), "session", optional=True)
    codes = users.codes.copy()
    codes[unnamed] = np.where(sessions.codes == MISSING, MISSING, sessions.codes + len(users.names))
    return Factorised(users.names + [GUEST + name for name in sessions.names], codes)
