"""Leaving out the events that a data set has counted already."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from newcomer.core.arrays import Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.errors import note, warn
from newcomer.core.receipts import Hashes, hashed, mixed
from newcomer.data.events import EventRows, EventTable

_ROWS_AT_ONCE = 1 << 20
_CURE = "If they are new events, give each an `id`."


def are_counted(dataset: Dataset, events: EventTable) -> Mask:
    """Which rows have an `id` that came before, with the same user and item."""
    counted = dataset.receipts.has(events.keys())
    if len(dataset.receipts.bare_ids) and events.ids is not None:
        # A merged row was counted under its first user.
        is_merged = events.keys() != replace(events, sent_keys=None).keys()
        is_known = is_merged | are_seen(dataset, events)
        counted |= np.isin(events.ids, dataset.receipts.bare_ids) & is_known
    return counted


def are_seen(dataset: Dataset, events: EventTable) -> Mask:
    """Which rows are of a user and an item that the data set has together."""
    people = events.users.positions_in(dataset.users)
    items = events.items.positions_in(dataset.catalog.items)
    theirs = np.unique(people[people >= 0])
    known = dataset.profiles.take(theirs)
    return np.isin(_pairs(people, items), _pairs(theirs[known.people], known.items))


def without_retries(dataset: Dataset, tables: Sequence[EventTable]) -> list[EventTable]:
    """The first row of each new id, user and item, and the rows that have no id."""
    kept, earlier = [], np.zeros(0, np.uint64)
    for events in tables:
        if events.ids is not None:
            keys = events.keys()
            is_first = pl.Series(keys).is_first_distinct().to_numpy() & ~np.isin(keys, earlier)
            events = events.where((keys == 0) | (is_first & ~are_counted(dataset, events)))
            earlier = np.append(earlier, keys)
        kept.append(events)
    return kept


def without_repeated_tables(
    dataset: Dataset, tables: Sequence[EventTable]
) -> tuple[Dataset, list[EventTable]]:
    """A table without ids may be one that came before, or that with rows added at either end."""
    kept, known = [], dataset.receipts.tables
    for events in tables:
        sums = row_hashes(events)
        total = sums.cumsum(out=sums)[-1:].copy()
        first, end = repeated_ends(sums, total, known)
        events = events.where(fresh_rows(events, first, end or len(events)))
        known = np.union1d(known, total[total != 0])
        kept.append(events)
    return replace(dataset, receipts=replace(dataset.receipts, tables=known)), kept


def repeated_ends(sums: Hashes, total: Hashes, known: Hashes) -> tuple[int, int | None]:
    """The row up to which a table is a `known` one, or 0, and the row from which it is, or None.

    `sums` are the running sums of the rows' hashes, and `total` is the table's last.
    """
    if not (len(known) and total.any()):
        return 0, None
    tables = pl.Series(known).implode()
    heads, tails = (pl.Series(each).is_in(tables).arg_true() + 1 for each in (sums, total - sums))
    return heads[-1] if len(heads) else 0, tails[0] if len(tails) else None


def fresh_rows(events: EventTable, first: int, end: int) -> Mask:
    """Those from `first` to `end`, and those that an id tells apart."""
    repeated = np.ones(len(events), bool)
    repeated[max(first, 0) : max(end, 0)] = False
    if events.ids is not None:
        repeated &= events.ids == 0
    if repeated.any():
        where = events.lines.places(pl.Series(repeated))
        warn(f"{where}: skipped, as the same rows were read before. {_CURE}")
    return ~repeated


def without_repeated_rows(dataset: Dataset, events: EventTable) -> EventTable:
    """A row without an id is known by its time, if it has one."""
    if events.times is None or not len(dataset.profiles.items):
        return events
    rows = EventRows.of_tables([events], dataset.users, dataset.catalog.items, dataset.scale)
    old = EventRows.of(dataset.profiles)
    old = old.take(np.flatnonzero(np.isin(old.people, rows.people)))
    repeated = np.isin(_numbered(rows), _numbered(old)) & ~np.isnan(events.times)
    if (repeated := repeated & (events.keys() == 0)).any():
        where = events.lines.places(pl.Series(repeated))
        note(f"{where}: skipped, as the model has these events, with the same times. {_CURE}")
    return events.where(~repeated)


def _numbered(rows: EventRows) -> Hashes:
    """Equal rows are told apart by their order, so that one more of them is still new."""
    hashes = pl.Series("row", mixed(*map(_bits, rows.filled()[:-1]))).to_frame()
    numbers = hashes.select(pl.int_range(pl.len(), dtype=pl.UInt64).over("row")).to_series()
    return mixed(hashes["row"].to_numpy(), numbers.to_numpy())


def row_hashes(events: EventTable) -> Hashes:
    """Zero for a row with an id."""
    users, items = hashed(events.users.names), hashed(events.items.names)
    given = (events.ratings, events.weights, events.kinds, events.times)
    hashes = np.zeros(len(events), np.uint64)
    for start in range(0, len(events), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        numbers = (_bits(column[part]) for column in given if column is not None)
        hashes[part] = mixed(
            users[events.users.codes[part]], items[events.items.codes[part]], *numbers
        )
    if events.ids is not None:
        hashes[events.ids != 0] = 0
    return hashes


def _bits(numbers: NDArray[Any]) -> Hashes:
    """NaN has many spellings."""
    return np.nan_to_num(numbers.astype(np.float64), nan=-0.5).view(np.uint64)


def _pairs(people: Ints, items: Ints) -> Ints:
    return people.astype(np.int64) << 32 | items
