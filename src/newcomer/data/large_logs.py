"""Reading a log that need not fit in memory, into the `Dataset` that reading it at once gives.

1. The opening of each log decides what its columns are, and the rest is cut up (chunks.py).
2. Workers read the chunks, and keep their events on the disk (chunk_reader.py).
3. The users and the items are numbered, in the order in which they first came (sharding.py).
4. Workers sort each chunk's events by shard of users, and then make each shard's histories.
5. The histories are laid end to end in files, which the data set's arrays map.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.memory import MemoryEstimate
from newcomer.core.workers import Workers
from newcomer.data.changes import with_export
from newcomer.data.chunk_reader import Chunk, Messages, collected, read_chunks, say_once
from newcomer.data.chunks import can_be_cut, chunks_of, opening_of, rows_in, unpacked
from newcomer.data.events import EventTable, read_events
from newcomer.data.fees import note_likely_fees, with_fees_hidden
from newcomer.data.files import File
from newcomer.data.formats.registry import read_sheets
from newcomer.data.inferred_tables import added_up, infer
from newcomer.data.options import ReadOptions, checked, recorded
from newcomer.data.orders import cleaned, warn_of_absent, without_dropped
from newcomer.data.parts import is_log
from newcomer.data.ratings import chosen_scale
from newcomer.data.reading import apart_from_exports, read
from newcomer.data.roles import warn_of_unused
from newcomer.data.sharding import with_histories
from newcomer.data.sheet import Sheet
from newcomer.data.sources import Source, Sources, as_list, possible_logs, sheets_of, with_all_roles

# All the logs' openings together, and the least of each, in bytes.
_OPENINGS, _LEAST_OPENING = 16_000_000, 200_000
# For each row: the memory that reading at once takes, and the disk that a fit in chunks does.
_MEMORY_BYTES, _DISK_BYTES = 100, 60


def read_in_chunks(sources: Sources, reading: ReadOptions, workers: Workers) -> Dataset:
    """As `read`. Published layouts, and logs that must be joined to a table, are read at once."""
    assert workers.folder is not None
    sources, reading, messages = as_list(sources), checked(reading), Messages()
    rows = rows_in(possible_logs(sources))
    _check_disk(workers.folder, rows)
    with collected(messages):
        first, exports, rest = apart_from_exports(sources, reading)
        opened = None if first and rest else _open(first or rest, reading, workers)
    if opened is None:
        cure = "Save the log as CSV or Parquet, with a user in each row: that is read in chunks."
        MemoryEstimate(_MEMORY_BYTES * rows, cure).check("reading this data at once")
        return read(sources, **reading)
    sheets, chunks = opened
    with collected(messages):
        others = [without_dropped(sheet) for sheet in sheets if sheet.part != "interactions"]
        with collected([]):
            logs = [cleaned(sheet) for sheet in sheets if sheet.part == "interactions"]
        inference = infer([*logs, *others], None)
        for sheet in (*map(inference.without_moved, logs), *others):
            warn_of_unused(sheet)
    chunks, summaries = read_chunks(chunks, inference, workers)
    say_once(messages + [message for summary in summaries for message in summary.messages])
    warn_of_absent([*(summary.flagged for summary in summaries), *others], reading)
    others += inference.tables(added_up(summary.values.pop() for summary in summaries), None)

    extremes = [summary.extreme_ratings for summary in summaries]
    scale = chosen_scale(extremes, exports, reading.get("scale"), reading.get("liked_from"))
    dataset = with_histories(Dataset(scale=scale), others, chunks, summaries, workers)
    dataset = with_fees_hidden(dataset, others, _some_events(chunks))
    with workers.in_use():
        for export in exports:
            dataset, _ = with_export(dataset, export)
    note_likely_fees(dataset)
    return replace(dataset, reading=recorded(reading))


def _check_disk(folder: Path, rows: int) -> None:
    if (needed := _DISK_BYTES * rows) > (free := shutil.disk_usage(folder).free):
        cause = f"the fit needs about {needed / 1e9:,.1f} GB here, and {free / 1e9:,.1f} GB is free"
        raise InputError(cause, "Set TMPDIR to a folder on a disk with more room.", folder.parent)


def _open(
    sources: list[Source], reading: ReadOptions, workers: Workers
) -> tuple[list[Sheet], list[Chunk]] | None:
    """Every table, but only the openings of the logs. None if no log can be read in chunks."""
    if not (files := [file for file in possible_logs(sources) if can_be_cut(file)]):
        return None
    size = max(_OPENINGS // len(files), _LEAST_OPENING)
    found = workers.map(
        partial(_cut, reading, workers.folder, Path.cwd(), size, workers.events), files
    )
    logs = {str(cut[0]): cut for cut in found if cut}
    sheets = sheets_of(sources, reading, [opening for opening, _, _ in logs.values()])
    as_read = [
        sheet.origin
        for sheet in sheets
        if sheet.part == "interactions" and sheet.origin in logs
        if sheet.rows.equals(logs[sheet.origin][1])
    ]
    if not logs or sorted(as_read) != sorted(logs):
        return None
    sheets, chunks = with_all_roles(sheets, reading, Dataset()), []
    for table, sheet in enumerate(sheet for sheet in sheets if sheet.part == "interactions"):
        if sheet.origin in logs:
            heading = replace(sheet, rows=sheet.rows.clear())
            chunks += [Chunk(table, heading, file) for file in logs[sheet.origin][2]]
        else:
            chunks.append(Chunk(table, sheet, None))
    return sheets, chunks


def _cut(
    reading: ReadOptions, folder: Path | None, here: Path, size: int, rows: int, file: File
) -> tuple[File, pl.DataFrame, list[File]] | None:
    """A log's opening, the rows of that, and its chunks. None for any other table."""
    assert folder is not None
    opening = opening_of(file, unpacked(file, here / file.path, folder), size)
    with collected([]):
        (sheet,) = read_sheets(opening, "interactions", reading)
    return (opening, sheet.rows, chunks_of(opening, sheet, rows)) if is_log(sheet) else None


def _some_events(chunks: list[Chunk]) -> Iterator[EventTable]:
    """Enough orders to tell fees from products. They are read again, if an item may be a fee."""
    for number in sorted({0, len(chunks) // 2, len(chunks) - 1}):
        with collected([]):
            (events,) = read_events([chunks[number].cleaned(chunks[number].read())])
        yield events
