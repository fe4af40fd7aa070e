"""Reading each chunk of a log by the usual readers, and keeping its events on the disk."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from newcomer.core.arrays import Ints
from newcomer.core.errors import InputError, collected_notes, collected_warnings, note, warn
from newcomer.core.receipts import Hashes, Receipts
from newcomer.core.scratch import OnDisk
from newcomer.core.times import date_counts
from newcomer.core.workers import Workers
from newcomer.data.cells import Factorised
from newcomer.data.duplicates import row_hashes
from newcomer.data.events import EventTable, hashes_of, read_events
from newcomer.data.files import File
from newcomer.data.formats.registry import read_sheets
from newcomer.data.inferred_tables import Inference, ValueCounts
from newcomer.data.options import DATE_ORDERS
from newcomer.data.orders import cleaned, flagged_rows
from newcomer.data.roles import with_roles_of
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.times import times_in

Messages: TypeAlias = list[tuple[Callable[[str], None], str]]


class Chunk(NamedTuple):
    """Of the log with the number `table`. A log that is not cut has no `file`, only its `sheet`."""

    table: int
    sheet: Sheet
    file: File | None

    def read(self) -> Sheet:
        if self.file is None:
            return self.sheet
        (sheet,) = read_sheets(self.file, "interactions", self.sheet.reading)
        return with_roles_of(self.sheet, sheet)

    def cleaned(self, sheet: Sheet) -> Sheet:
        """Without the rows that it shares with the chunk before."""
        span, sheet = self.file and self.file.span, cleaned(sheet)
        return sheet.where(pl.col(LINE) >= span.first_line) if span else sheet


class ChunkEvents(NamedTuple):
    """A chunk's events without the ids' names, their `row_hashes`, and any receipts."""

    table: EventTable
    hashes: Hashes
    receipts: Receipts


class ChunkSummary(NamedTuple):
    """What is needed of a chunk before its events can be placed."""

    events: OnDisk[ChunkEvents]
    # Each user's `name`, and `count` of events.
    users: OnDisk[pl.DataFrame]
    items: OnDisk[list[str]]
    values: OnDisk[ValueCounts]
    size: int
    hash: Hashes
    dates: Ints
    extreme_ratings: EventTable
    flagged: Sheet
    messages: Messages


def read_chunks(
    chunks: list[Chunk], inference: Inference, workers: Workers
) -> tuple[list[Chunk], list[ChunkSummary]]:
    """A chunk of a few days may not show whether the day comes first. Others of its log will."""
    assert workers.folder is not None
    task = partial(_summary, inference, workers.folder, chunks[-1].table > 0)
    results = list(workers.map(task, chunks, "Reading the log"))
    unsure = [n for n, result in enumerate(results) if isinstance(result, InputError)]
    chunks = [*chunks]
    for table in {chunks[n].table for n in unsure}:
        own = [n for n, chunk in enumerate(chunks) if chunk.table == table]
        for sure in [n for n in own if n not in unsure][:1]:
            sheet = chunks[sure].sheet
            reading = sheet.reading | {"dates": workers.run(_date_order, chunks[sure])}
            for n in own:
                chunks[n] = chunks[n]._replace(sheet=replace(sheet, reading=reading))
    again = dict(zip(unsure, workers.map(task, [chunks[n] for n in unsure]), strict=True))
    summaries = []
    for n, result in enumerate(results):
        if isinstance(result := again.get(n, result), InputError):
            raise result
        summaries.append(result)
    return chunks, summaries


@contextmanager
def collected(messages: Messages) -> Iterator[None]:
    with collected_notes() as notes, collected_warnings() as warnings:
        yield
    messages += [*((note, text) for text in notes), *((warn, text) for text in warnings)]


def say_once(messages: Messages) -> None:
    """Once for each kind, and not for each chunk."""
    distinct = [*dict.fromkeys(messages)]
    kinds = [
        re.sub(r"(lines?|rows?) [\d, ]+(and [\d,]+ more \(.*? all\))?|[\d,]+", "", t)
        for _, t in distinct
    ]
    counts = Counter(kinds)
    for (say, text), kind in zip(distinct, kinds, strict=True):
        if count := counts.pop(kind, 0):
            say(text + " The same holds in other parts of the log." * (count > 1))


def _summary(
    inference: Inference, folder: Path, may_repeat: bool, chunk: Chunk
) -> ChunkSummary | InputError:
    with collected(messages := Messages()):
        flagged = flagged_rows(sheet := chunk.read())
        sheet = chunk.cleaned(sheet)
        values = OnDisk.of(inference.value_counts([sheet]), folder)
        try:
            (events,) = read_events([inference.without_moved(sheet)])
        except InputError as error:
            if "--dates" in error.cure:
                return error
            raise
    events = replace(events, lines=events.lines.select())
    hashes, receipts = row_hashes(events), Receipts()
    if events.ids is not None:
        times = np.full(len(events), np.nan) if events.times is None else events.times
        receipts = Receipts(events.keys(), hashes_of(events.users), times)
    names = pl.Series(events.users.names, dtype=pl.String)
    users = pl.DataFrame(
        {"name": names, "count": np.bincount(events.users.codes, None, len(names))}
    )
    is_extreme = np.zeros(len(events), bool)
    if events.ratings is not None and not np.isnan(events.ratings).all():
        is_extreme[[np.nanargmin(events.ratings), np.nanargmax(events.ratings)]] = True
    nameless = replace(
        events, users=Factorised([], events.users.codes), items=Factorised([], events.items.codes)
    )
    return ChunkSummary(
        OnDisk.of(ChunkEvents(nameless, hashes if may_repeat else hashes[:0], receipts), folder),
        OnDisk.of(users, folder),
        OnDisk.of(events.items.names, folder),
        values,
        len(events),
        hashes.sum(keepdims=True),
        date_counts(np.zeros(0) if events.times is None else events.times),
        events.where(is_extreme),
        flagged,
        messages,
    )


def _date_order(chunk: Chunk) -> str | None:
    """The one order in which all the chunk's dates can be read, if there is only one."""
    orders = []
    with collected([]):
        sheet = chunk.cleaned(chunk.read())
        for order in DATE_ORDERS:
            with suppress(InputError):
                times_in(replace(sheet, reading=sheet.reading | {"dates": order}), "timestamp")
                orders.append(order)
    # Dates with points, for one, are read with the month first only if that is asked for.
    return orders[0] if len(orders) == 1 else None
