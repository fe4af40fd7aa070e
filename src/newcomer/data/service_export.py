"""What a service was told, and the folder in which it travels to `fit` and `add`.

The folder's tables are read as they were written, with none of the guessing that others need. An
empty cell was never sent. The manifest has what no table can say: cleared cells, and tombstones.
It has their checksums too, since a spreadsheet changes ids and times with no sign.
"""

import json
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from xxhash import xxh3_64_hexdigest

from newcomer.core.atomic import atomic_write
from newcomer.core.dataset import GUEST, Tombstone
from newcomer.core.errors import InputError
from newcomer.core.scale import Scale
from newcomer.data.cells import Factorised
from newcomer.data.events import EventTable, hashes_of
from newcomer.data.files import File, Files
from newcomer.data.formulas import unquoted, with_quoted_texts
from newcomer.data.options import ReadOptions, with_recorded_users
from newcomer.data.patches import Rows
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.weights import sent_kinds

MANIFEST, _FORMAT = "newcomer-export.json", 2
# A merged event has the `receipt` that it got under its first user.
EVENT_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("user", "item"), pl.String),
        **dict.fromkeys(("rating", "weight", "timestamp", "value"), pl.Float64),
        **dict.fromkeys(("event", "session", "id", "list", "receipt"), pl.String),
    }
)
_CURE = "Run `newcomer export` again, and give its folder as it is."


@dataclass(frozen=True, eq=False)
class ServiceExport:
    """As of the store's `step`. `scale` is that on which the ratings were sent.

    `events` has `EVENT_COLUMNS` and `LINE`.
    """

    origin: str
    step: int
    events: pl.DataFrame
    tombstones: Collection[Tombstone]
    scale: Scale | None = None
    items: Rows = field(default_factory=dict)
    users: Rows = field(default_factory=dict)
    # As `--event-weight` gives them.
    event_weights: Mapping[str, float | str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, files: Files) -> "ServiceExport":
        with _intact(files[MANIFEST]):
            manifest = json.loads(files[MANIFEST].read())
            if manifest["format"] > _FORMAT:
                raise InputError("was written by a newer release", "Upgrade newcomer.", folder)
            table = partial(_table, folder, files, manifest["checksums"])
            events = table("interactions.csv", "user", "item", "session", "id")
            events = pl.concat([EVENT_COLUMNS.to_frame(), events], how="diagonal_relaxed")
            events = events.cast(EVENT_COLUMNS).with_row_index(LINE, offset=2)
            return cls(
                str(folder),
                manifest["step"],
                events,
                [Tombstone(**each) for each in manifest["tombstones"]],
                manifest["scale"] and Scale(*manifest["scale"]),
                _rows(table("items.csv", "item"), manifest["cleared"]["items"]),
                _rows(table("users.csv", "user"), manifest["cleared"]["users"]),
            )

    @classmethod
    def of_tombstones(cls, tombstones: Collection[Tombstone]) -> "ServiceExport":
        step = max((tombstone.step for tombstone in tombstones), default=0)
        return cls("the service", step, EVENT_COLUMNS.to_frame().with_row_index(LINE), tombstones)

    def write(self, folder: Path) -> None:
        """No file takes its place until all are written."""
        events = (c for c in self.events.drop(LINE) if c.count() or c.name in ("user", "item"))
        tables = {
            "interactions": with_quoted_texts(
                pl.DataFrame(events), "user", "item", "session", "id"
            ),
            "items": _frame("item", self.items),
            "users": _frame("user", self.users),
        }
        contents = {f"{name}.csv": _as_csv(table) for name, table in tables.items()}
        manifest = {
            "format": _FORMAT,
            "step": self.step,
            "scale": self.scale and [self.scale.low, self.scale.high],
            "cleared": {"items": _cleared(self.items), "users": _cleared(self.users)},
            "tombstones": [*map(asdict, self.tombstones)],
            "checksums": {name: _checksum(content) for name, content in contents.items()},
        }
        with ExitStack() as drafts:
            for name, content in ({MANIFEST: json.dumps(manifest).encode()} | contents).items():
                (draft := drafts.enter_context(atomic_write(folder / name))).write(content)
                draft.flush()

    def without_dropped(self, reading: ReadOptions) -> "ServiceExport":
        reading = with_recorded_users(reading, [*self.events["user"].drop_nulls(), *self.users])
        items, users = {*(reading.get("drop_items") or ())}, {*(reading.get("drop_users") or ())}
        is_dropped = pl.col("item").is_in(items) | pl.col("user").is_in(users).fill_null(False)
        return replace(
            self,
            event_weights=reading.get("event_weights") or {},
            events=self.events.filter(~is_dropped),
            items={name: cells for name, cells in self.items.items() if name not in items},
            users={name: cells for name, cells in self.users.items() if name not in users},
        )

    def table(self) -> EventTable:
        rows = self.events
        lines = Sheet("interactions", str(Path(self.origin, "interactions.csv")), rows.select(LINE))
        receipts = rows["receipt"].str.to_integer(base=16, dtype=pl.UInt64, strict=False)
        weights, words = rows["weight"].to_numpy().astype(np.float32), Factorised.of(rows["event"])
        weights, kinds = sent_kinds(words, weights, self.event_weights)
        return EventTable(
            Factorised.of(rows["user"].fill_null(GUEST + rows["session"])),
            Factorised.of(rows["item"]),
            ratings=rows["rating"].to_numpy().astype(np.float32),
            weights=weights,
            kinds=kinds if words.names else None,
            times=rows["timestamp"].to_numpy(),
            lines=lines,
            ids=hashes_of(Factorised.of(rows["id"])),
            sent_keys=receipts.fill_null(0).to_numpy(),
        )


def _table(
    folder: Path, files: Files, checksums: Mapping[str, str], name: str, *ids: str
) -> pl.DataFrame:
    if (file := files.get(name)) is None:
        raise InputError(f"this export lacks its {name}", _CURE, folder)
    if _checksum(content := file.read()) != checksums[name]:
        cure = "Run `newcomer export` again, and put your own changes in a folder after it."
        raise InputError("was changed after the export, perhaps by a spreadsheet", cure, file)
    table = pl.read_csv(content, infer_schema=False)
    table = table.filter(~pl.all_horizontal(pl.all().is_null()))
    table = table.rename(dict(zip(table.columns, unquoted(pl.Series(table.columns)), strict=True)))
    return table.with_columns(unquoted(cells) for cells in table if cells.name not in ids)


def _as_csv(table: pl.DataFrame) -> bytes:
    table.write_csv(written := BytesIO())
    return written.getvalue()


def _checksum(content: bytes) -> str:
    """The same with Windows' marks of a file's start and of a line's end."""
    return xxh3_64_hexdigest(content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n").rstrip(b"\n"))


@contextmanager
def _intact(file: File) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pl.exceptions.PolarsError, ValueError, KeyError, TypeError) as error:
        cause = f"is not as the service's export wrote it ({str(error).splitlines()[0][:100]})"
        raise InputError(cause, _CURE, file) from error


def _frame(key: str, rows: Rows) -> pl.DataFrame:
    columns = dict.fromkeys(column for cells in rows.values() for column in cells)
    cells = {c: [row.get(c) or None for row in rows.values()] for c in columns}
    frame = pl.DataFrame({key: [*rows], **cells}, dict.fromkeys([key, *columns], pl.String))
    return with_quoted_texts(frame, key)


def _cleared(rows: Rows) -> dict[str, list[str]]:
    empty = {name: [c for c, cell in cells.items() if not cell] for name, cells in rows.items()}
    return {name: columns for name, columns in empty.items() if columns}


def _rows(table: pl.DataFrame, cleared: Mapping[str, Any]) -> Rows:
    columns = table.columns[1:]
    return {
        name: dict.fromkeys(cleared.get(name, ()), "")
        | {column: cell for column, cell in zip(columns, cells, strict=True) if cell}
        for name, *cells in table.iter_rows()
    }
