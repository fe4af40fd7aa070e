"""Tables of interactions as events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import GUEST
from newcomer.core.errors import warn
from newcomer.core.ids import MISSING, Ids
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE, SEEN, Scale
from newcomer.core.table import Table
from newcomer.data.cells import Coded, ids_in
from newcomer.data.event_kinds import EventKind, lasting
from newcomer.data.numbers import numbers_in
from newcomer.data.sheet import Sheet
from newcomer.data.times import times_in
from newcomer.data.weights import weights_in

# The columns that a data set does not keep row by row.
LABELS = ("session", "id")


@dataclass(frozen=True, eq=False)
class Events:
    """The rows of one table that count. A column that it lacks is None, an empty cell NaN."""

    users: Coded
    items: Coded
    ratings: Floats | None
    weights: Floats | None
    # Each row's `EventKind`.
    kinds: Ints | None
    times: Floats | None
    # The table's lines, for messages, and its `LABELS`. All its text would double the memory used.
    lines: Sheet


def read_events(sheets: Sequence[Sheet], counted: Ids) -> tuple[list[Events], Ids]:
    """The events, without those whose `id` was counted before, and all the ids counted by now."""
    tables = []
    for sheet in sheets:
        if "id" in sheet:
            sheet, counted = _uncounted(sheet, counted)
        tables.append(_events_in(sheet))
    return tables, counted


def profiles_of(
    tables: Sequence[Events],
    users: Ids,
    items: Ids,
    scale: Scale | None,
    before: Profiles | None = None,
) -> Profiles:
    """A profile for each of `users`. Events of other items are left out.

    `before` is what is known of the first of them. The events join it, and may undo its own.
    """
    people = _joined([table.users.positions_in(users) for table in tables])
    met = _joined([table.items.positions_in(items) for table in tables])

    def column(name: str) -> Floats | None:
        parts = [(getattr(table, name), len(table.lines)) for table in tables]
        if all(part is None for part, _ in parts):
            return None
        filled = [np.full(size, np.nan, "f4") if part is None else part for part, size in parts]
        return filled[0] if len(filled) == 1 else np.concatenate(filled)

    ratings, weights = column("ratings"), column("weights")
    opinions = np.full(len(met), LIKE, np.int8)
    if weights is not None:
        # A return says that the item is not liked, but is no amount to set against other rows.
        weights = np.maximum(np.nan_to_num(weights, nan=1), 0)
        opinions[weights == 0] = SEEN
    kinds = None
    if any(table.kinds is not None for table in tables):
        kinds = _joined(
            [np.zeros(len(t.lines), "i1") if t.kinds is None else t.kinds for t in tables]
        )
        opinions[kinds == EventKind.DISLIKE] = DISLIKE
    if ratings is not None and scale is not None:
        opinions = np.where(np.isnan(ratings), opinions, scale.opinions(ratings))
    # With kinds, the sort carries each event's row in place of its item, so that both can follow.
    profiles = Profiles.from_events(
        Table(len(users)),
        people,
        met if kinds is None else ~np.arange(len(met)),
        opinions=opinions,
        ratings=ratings,
        weights=weights,
        times=column("times"),
    )
    if before is not None and len(before.items):
        profiles = before.followed_by(profiles)
    elif before is not None:
        profiles = replace(profiles, attributes=before.attributes.grown(len(users)))
    if kinds is not None:
        profiles = _without_undone(profiles, met, kinds)
    return profiles.where(profiles.items != MISSING)


def _without_undone(profiles: Profiles, items: Ints, kinds: Ints) -> Profiles:
    """A new event of `profiles` has `~row` for its item. Older ones have no kind."""
    is_new = profiles.items < 0
    rows = ~profiles.items[is_new]
    met, kind = profiles.items.copy(), np.zeros(len(is_new), np.int8)
    met[is_new], kind[is_new] = items[rows], kinds[rows]
    pairs = (profiles.people.astype(np.int64) << 32) + met
    return profiles.with_items(met).where(lasting(pairs, profiles.opinions, kind))


def _joined(parts: Sequence[Ints]) -> Ints:
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.int32), *parts])


def _events_in(sheet: Sheet) -> Events:
    items, users = ids_in(sheet, "item"), _people_in(sheet)
    nobody = pl.Series(users.codes == MISSING)
    if nobody.any():
        cure = "Name the user, or give guests' rows a 'session' such as the order's number."
        if nobody.all():
            raise sheet.fault(0, "no row has a user", cure)
        warn(f"{sheet.places(nobody)}: skipped for want of a user. {cure}")
        sheet, kept = sheet.where(~nobody), users.codes != MISSING
        items, users = Coded(items.names, items.codes[kept]), Coded(users.names, users.codes[kept])
    weights, kinds = weights_in(sheet)
    return Events(
        users,
        items,
        ratings=_ratings_in(sheet) if "rating" in sheet else None,
        weights=weights,
        kinds=kinds,
        times=times_in(sheet, "timestamp") if "timestamp" in sheet else None,
        lines=sheet.select(*(label for label in LABELS if label in sheet)),
    )


def _ratings_in(sheet: Sheet) -> Floats:
    ratings, unrated = numbers_in(sheet, "rating"), sheet.reading.get("unrated")
    return ratings if unrated is None else np.where(ratings == np.float32(unrated), np.nan, ratings)


def _people_in(sheet: Sheet) -> Coded:
    """Each row's user, or failing that its session as a guest."""
    users = Coded([], np.full(len(sheet), MISSING, np.int32))
    if "user" in sheet:
        users = ids_in(sheet, "user", optional=True)
    unnamed = users.codes == MISSING
    if "session" not in sheet or not unnamed.any():
        return users
    sessions = ids_in(sheet.where(pl.Series(unnamed)), "session", optional=True)
    codes = users.codes.copy()
    codes[unnamed] = np.where(sessions.codes == MISSING, MISSING, sessions.codes + len(users.names))
    return Coded(users.names + [GUEST + name for name in sessions.names], codes)


def _uncounted(sheet: Sheet, counted: Ids) -> tuple[Sheet, Ids]:
    """The first row of each new `id`, and the rows that have none."""
    ids = ids_in(sheet, "id", optional=True)
    first = pl.Series(ids.codes).is_first_distinct() | pl.Series(ids.codes == MISSING)
    if not first.all():
        pair = [column for column in ("id", "user", "item") if column in sheet]
        unlike = sheet.rows.select(pl.struct(pair).is_first_distinct()).to_series() & ~first
        if unlike.any():
            warn(
                f"{sheet.places(unlike)}: skipped, because an earlier row has the same id, though "
                "another user or item. If the id is an order's, name that column 'session'."
            )
    kept = first & pl.Series(ids.positions_in(counted) == MISSING)
    return sheet if kept.all() else sheet.where(kept), counted.extended(ids.names)
