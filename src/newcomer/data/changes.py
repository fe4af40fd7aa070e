"""Adding people's events and attributes to a data set: the one way for `fit`, `add` and exports."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from newcomer.core.catalog import MISSING
from newcomer.core.dataset import Dataset
from newcomer.core.errors import some_of, warn
from newcomer.core.times import allows_future, latest_date, without_future
from newcomer.core.workers import current_workers
from newcomer.data.duplicates import (
    are_seen,
    without_repeated_rows,
    without_repeated_tables,
    without_retries,
)
from newcomer.data.events import EventRows, EventTable, hashes_of
from newcomer.data.patches import Patch, extended, patched, patches_of, with_items
from newcomer.data.service_export import ServiceExport
from newcomer.data.splicing import spliced, with_histories_of
from newcomer.data.tombstones import Tombstones, joined, without_subjects


def new_events(
    dataset: Dataset, tables: Sequence[EventTable], users: Sequence[Patch]
) -> tuple[Dataset, list[EventTable], list[Patch]]:
    """Of the owner's own tables, what the data set has neither counted nor been told to forget."""
    tombstones = Tombstones(dataset.tombstones)
    is_old = bool(tombstones.all) and _is_mostly_known(dataset, tables, users, tombstones)
    dataset, tables = without_repeated_tables(dataset, without_retries(dataset, tables))
    tables = [tombstones.applied_to(t, undated=is_old) for t in _with_usable_times(dataset, tables)]
    tables = [without_repeated_rows(dataset, events) for events in tables]
    return dataset, tables, _without_subjects(users, tombstones) if is_old else [*users]


def with_people(
    dataset: Dataset, tables: Sequence[EventTable], patches: Sequence[Patch]
) -> Dataset:
    """Adding items alone need not sort every history again."""
    if not (tables or patches):
        return dataset
    dataset = with_users(dataset, tables, patches)
    rows = EventRows.of_tables(tables, dataset.users, dataset.catalog.items, dataset.scale)
    return _with_rows(dataset, rows)


def with_export(dataset: Dataset, export: ServiceExport) -> tuple[Dataset, EventRows]:
    """The data as the service has it, and the export's events that were new to it."""
    # Where no item is described, the events are all that can name a new one.
    is_described = bool(dataset.catalog.attributes.columns)
    named = [] if is_described else export.events["item"].unique(maintain_order=True).to_list()
    catalog = with_items(dataset.catalog, patches_of(export.origin, export.items), named)
    items = export.events["item"].unique(maintain_order=True).to_list()
    if unknown := [name for name in items if name not in catalog.items]:
        warn(
            f"{export.origin}: the catalogue lacks {some_of(unknown)}. Their events stay in the "
            "service's store, and count once these items come."
        )
    return with_exported_people(replace(dataset, catalog=catalog), export)


def with_exported_people(dataset: Dataset, export: ServiceExport) -> tuple[Dataset, EventRows]:
    """Where the workers have a folder, only the histories that the export touches are in memory."""
    workers = current_workers()
    if workers is None or workers.folder is None:
        return _with_exported_people(dataset, export)
    tombstones = Tombstones(export.tombstones)
    heirs = (each.into for each in (*tombstones.all, *dataset.tombstones))
    named = {*export.table().users.names, *heirs}
    is_touched = np.array([n in named or bool(tombstones.of(n)) for n in dataset.users], bool)
    changed, sent = _with_exported_people(with_histories_of(dataset, is_touched), export)
    return spliced(dataset, is_touched, changed, workers), sent


def _with_exported_people(dataset: Dataset, export: ServiceExport) -> tuple[Dataset, EventRows]:
    """First the tombstones that are new to the data set, then the events that are."""
    known = {each.key for each in dataset.tombstones}
    pending = Tombstones(each for each in export.tombstones if each.key not in known)
    later = Tombstones(each for each in dataset.tombstones if each.step > export.step)
    dataset, moved, movers = without_subjects(dataset, pending)

    (events,) = _with_usable_times(dataset, [export.table()], is_exported=True)
    events = events.where(events.items.positions_in(dataset.catalog.items) != MISSING)
    (events,) = without_retries(dataset, [later.applied_to(events, undated=True)])
    patches = _without_subjects(patches_of(export.origin, export.users), later)
    heirs = [each.into or "" for each in pending.all]
    dataset = with_users(dataset, [events], patches, [heirs[n] for n in np.unique(movers)])

    # Merged histories follow their new owners' old events, in the order of the merges.
    moved = moved._replace(people=dataset.users.find(heirs)[movers])
    sent = EventRows.of_tables([events], dataset.users, dataset.catalog.items, dataset.scale)
    rows = EventRows.joined([moved.take(np.argsort(movers, kind="stable")), sent])
    dataset = _with_rows(dataset, rows)
    return replace(dataset, tombstones=joined(dataset.tombstones, [*export.tombstones])), sent


def with_users(
    dataset: Dataset,
    tables: Sequence[EventTable],
    patches: Sequence[Patch],
    more: Sequence[str] = (),
) -> Dataset:
    """With everyone's attributes and the events' receipts, but not yet the events."""
    named = [*more, *(name for events in tables for name in events.users.names)]
    users, receipts = extended(dataset.users, patches, named, "users"), dataset.receipts
    for events in (events for events in tables if events.ids is not None):
        times = np.full(len(events), np.nan) if events.times is None else events.times
        has_id = (keys := events.keys()) != 0
        receipts = receipts.extended(keys[has_id], hashes_of(events.users)[has_id], times[has_id])
    known = dataset.profiles.attributes
    attributes = patched(known, users, [patch.without_personal(known) for patch in patches])
    profiles = replace(dataset.profiles, attributes=attributes)
    return replace(dataset, users=users, profiles=profiles, receipts=receipts)


def _with_rows(dataset: Dataset, rows: EventRows) -> Dataset:
    rows = EventRows.joined([EventRows.of(dataset.profiles), rows])
    return replace(dataset, profiles=rows.profiles(dataset.profiles.attributes))


def _with_usable_times(
    dataset: Dataset, tables: Sequence[EventTable], *, is_exported: bool = False
) -> list[EventTable]:
    """A time in the future counts as none, unless the data's own times are mostly such."""
    times = [events.times for events in tables if events.times is not None]
    if not any((each > latest_date()).any() for each in times):
        return [*tables]
    is_first = not (len(dataset.profiles.items) or is_exported)
    if allows_future(np.concatenate(times) if is_first else dataset.profiles.times):
        return [*tables]
    return [*map(without_future_times, tables)]


def without_future_times(events: EventTable) -> EventTable:
    if events.times is None or not (early := events.times > latest_date()).any():
        return events
    where = events.lines.places(pl.Series(early))
    warn(f"{where}: the time lies in the future, so the order of the rows stands in.")
    return replace(events, times=without_future(events.times))


def _is_mostly_known(
    dataset: Dataset, tables: Sequence[EventTable], users: Sequence[Patch], tombstones: Tombstones
) -> bool:
    """Then it is the original data again, whose undated rows are from before any forgetting."""
    seen = [
        are_seen(dataset, events)[tombstones.covering(events.users, None) == MISSING]
        for events in tables
    ]
    for patch in users:
        others = [name for name in patch.names if not tombstones.of(name)]
        seen.append(dataset.users.find(others) != MISSING)
    return any(2 * np.count_nonzero(flags) > len(flags) for flags in seen)


def _without_subjects(patches: Sequence[Patch], tombstones: Tombstones) -> list[Patch]:
    gone = {name for patch in patches for name in patch.names if tombstones.of(name)}
    if gone:
        warn(f"The attributes of {len(gone):,} who were forgotten or merged are left out.")
    return [patch.without(gone) if gone else patch for patch in patches]
