"""From the events of a log's chunks to histories in files, one shard of users at a time."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from newcomer.core.arrays import Ints, starts_of
from newcomer.core.catalog import Table
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.receipts import Hashes, Receipts
from newcomer.core.scale import Scale
from newcomer.core.scratch import OnDisk, concatenated
from newcomer.core.shards import bounds_of
from newcomer.core.times import future_is_usual
from newcomer.core.workers import Workers
from newcomer.data.changes import with_users, without_future_times
from newcomer.data.chunk_reader import (
    Chunk,
    ChunkEvents,
    ChunkSummary,
    Messages,
    collected,
    say_once,
)
from newcomer.data.duplicates import fresh_rows, repeated_ends
from newcomer.data.events import EventRows
from newcomer.data.patches import Patch
from newcomer.data.reading import with_catalog
from newcomer.data.sheet import Sheet
from newcomer.data.splicing import end_to_end


class _Users(NamedTuple):
    """`groups` are in the order of a data set: each table's new users, and then its guests."""

    names: list[str]
    counts: Ints
    groups: Ints


class _Placing(NamedTuple):
    """The positions of a chunk's users and items, and the range of its rows that is no repeat."""

    events: OnDisk[ChunkEvents]
    users: OnDisk[Ints]
    items: Ints
    fresh: tuple[int, int]


class _Sorted(NamedTuple):
    """Shard `n` has the rows `starts[n]:starts[n + 1]`."""

    rows: EventRows
    receipts: Receipts
    starts: Ints


def with_histories(
    dataset: Dataset,
    sheets: list[Sheet],
    chunks: list[Chunk],
    summaries: list[ChunkSummary],
    workers: Workers,
) -> Dataset:
    folder = workers.folder
    assert folder is not None
    named = dict.fromkeys(name for summary in summaries for name in summary.items.get())
    catalog, _ = with_catalog(dataset.catalog, sheets, [*named])
    people, numbers = _numbered_users(chunks, summaries, folder)
    patches = [Patch.of(sheet, "user") for sheet in sheets if sheet.part == "users"]
    in_order = [people.names[n] for n in np.argsort(people.groups, kind="stable").tolist()]
    dataset = with_users(replace(dataset, catalog=catalog), [], patches, in_order)
    positions, lengths = dataset.users.find(people.names), np.zeros(len(dataset.users), int)
    lengths[positions] = people.counts
    bounds = bounds_of(starts_of(lengths), workers)

    tables, fresh = _fresh_ranges(chunks, summaries, workers)
    placings = [
        _Placing(
            s.events, OnDisk.of(positions[n.pop()], folder), catalog.items.find(s.items.pop()), rows
        )
        for s, n, rows in zip(summaries, numbers, fresh, strict=True)
    ]
    allows_future = future_is_usual(np.sum([summary.dates for summary in summaries], axis=0))
    task = partial(_sorted_by_shard, np.array(bounds), dataset.scale, allows_future, folder)
    parts, messages = list[OnDisk[_Sorted]](), Messages()
    for n, (part, said) in enumerate(workers.map(task, placings, "Sorting the log by user")):
        placings[n].events.discard()
        parts.append(part)
        messages += said
    say_once(messages)
    shards = [*enumerate(pairwise(bounds))]
    made = list(workers.map(partial(_histories, parts, folder), shards, "Making the histories"))
    for part in parts:
        part.discard()
    columns = (
        concatenated((getattr(each.get(), name) for _, each in made), kind, folder)
        for name, kind in (("keys", "u8"), ("owners", "u8"), ("times", "f8"))
    )
    receipts = Receipts(*columns, tables=tables)  # type: ignore[misc]
    profiles = end_to_end([each for each, _ in made], dataset.profiles.attributes, folder)
    for _, each in made:
        each.discard()
    return replace(dataset, profiles=profiles, receipts=receipts)


def _numbered_users(
    chunks: list[Chunk], summaries: list[ChunkSummary], folder: Path
) -> tuple[_Users, list[OnDisk[Ints]]]:
    """Everyone in the order in which they first came, and for each chunk its users' numbers."""
    known, numbers = defaultdict[str, int](count().__next__), []
    counts, arrivals = np.zeros(0, np.int64), []
    for summary in summaries:
        users = summary.users.pop()
        rows = np.fromiter(map(known.__getitem__, users["name"].to_list()), np.int32)
        arrivals.append(len(known) - len(counts))
        counts = np.pad(counts, (0, arrivals[-1]))
        counts[rows] += users["count"].to_numpy()
        numbers.append(OnDisk.of(rows, folder))
    tables = np.repeat([chunk.table for chunk in chunks], arrivals)
    are_guests = np.fromiter((name.startswith(GUEST) for name in known), bool)
    return _Users([*known], counts, 2 * tables + are_guests), numbers


def _fresh_ranges(
    chunks: list[Chunk], summaries: list[ChunkSummary], workers: Workers
) -> tuple[Hashes, list[tuple[int, int]]]:
    """The tables' receipts, and for each chunk the rows that are not of an earlier table again."""
    known, jobs, groups = np.zeros(0, np.uint64), [], []
    for table in range(chunks[-1].table + 1):
        own = [s for chunk, s in zip(chunks, summaries, strict=True) if chunk.table == table]
        sums = np.concatenate([np.zeros(1, np.uint64), *(each.hash for each in own)]).cumsum()
        offsets = starts_of(np.array([each.size for each in own]))
        jobs += [(each.events, sums[n], sums[-1:], known) for n, each in enumerate(own)]
        groups.append(offsets.tolist())
        known = np.union1d(known, sums[-1:][sums[-1:] != 0])
    ends = workers.map(_repeated_ends, jobs) if len(groups) > 1 else iter([(0, None)] * len(jobs))
    fresh = []
    for offsets in groups:
        found = [(offset, *next(ends)) for offset in offsets[:-1]]
        first = max((offset + first for offset, first, _ in found if first), default=0)
        end = min((offset + end for offset, _, end in found if end), default=offsets[-1])
        fresh += [(first - offset, end - offset) for offset in offsets[:-1]]
    return known, fresh


def _repeated_ends(
    job: tuple[OnDisk[ChunkEvents], Hashes, Hashes, Hashes],
) -> tuple[int, int | None]:
    events, before, total, known = job
    return repeated_ends(events.get().hashes.cumsum() + before, total, known)


def _sorted_by_shard(
    bounds: Ints, scale: Scale | None, allows_future: bool, folder: Path, placing: _Placing
) -> tuple[OnDisk[_Sorted], Messages]:
    events, _, receipts = placing.events.get()
    with collected(messages := Messages()):
        kept = np.flatnonzero(fresh_rows(events, *placing.fresh))
        events = events if allows_future else without_future_times(events)
    positions = placing.users.get()
    people, items = positions[events.users.codes], placing.items[events.items.codes]
    # NumPy sorts numbers of two bytes by counting.
    shards = (bounds.searchsorted(positions, "right") - 1).astype(np.uint16)[
        events.users.codes[kept]
    ]
    order = kept[np.argsort(shards, kind="stable")]
    if len(receipts.keys):
        times = receipts.times if events.times is None else events.times
        receipts = Receipts(receipts.keys[order], receipts.owners[order], times[order])
    rows = EventRows.of_table(events, people, items, scale).take(order)
    starts = starts_of(np.bincount(shards, minlength=len(bounds) - 1))
    return OnDisk.of(_Sorted(rows, receipts, starts), folder), messages


def _histories(
    parts: list[OnDisk[_Sorted]], folder: Path, shard: tuple[int, tuple[int, int]]
) -> tuple[OnDisk[Profiles], OnDisk[Receipts]]:
    """An id's repeats are all of one user, and so meet in one shard."""
    (number, (first, end)), taken, keys, owners, times = shard, [], [], [], []
    for part in parts:
        rows, receipts, starts = part.get()
        own = np.arange(*starts[number : number + 2])
        taken.append(rows.take(own))
        keys.append(receipts.keys[own] if len(receipts.keys) else np.zeros(len(own), np.uint64))
        if len(receipts.keys):
            owners.append(receipts.owners[own][keys[-1] != 0])
            times.append(receipts.times[own][keys[-1] != 0])
    rows, receipts = EventRows.joined(taken), Receipts()
    if owners:
        has_id = (all_keys := np.concatenate(keys)) != 0
        is_first = pl.Series(all_keys).is_first_distinct().to_numpy()
        receipts = Receipts(all_keys[has_id], np.concatenate(owners), np.concatenate(times))
        receipts, rows = (
            receipts.where(is_first[has_id]),
            rows.take(np.flatnonzero(is_first | ~has_id)),
        )
    profiles = rows._replace(people=rows.people - first).profiles(Table(end - first))
    return OnDisk.of(profiles, folder), OnDisk.of(receipts, folder)
