"""The store as a data folder, to give to `fit` or `add` after the original data."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import polars as pl

from newcomer.core.dataset import Tombstone
from newcomer.core.errors import InputError
from newcomer.core.progress import progress
from newcomer.core.scale import Scale
from newcomer.data.personal import personal_columns
from newcomer.data.service_export import EVENT_COLUMNS, MANIFEST, ServiceExport
from newcomer.data.sheet import LINE
from newcomer.service.store import schema
from newcomer.service.store.changes import (
    Entry,
    Event,
    Forgotten,
    Merged,
    RowUpdate,
    last_owners,
    receipts_of,
)
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

# What marked an export of version 1.
_OLD_MARK = ".newcomer-export"
# Where forgettings never pause, the export must still end.
_MOST_REWRITES = 10
_ENTRY_COLUMNS = {"step": pl.Int64, "subject": pl.Binary, "other": pl.Binary}


def export(state: str, folder: Path) -> dict[str, int]:
    """Returns how many rows each table has."""
    is_export = (folder / MANIFEST).exists() or (folder / _OLD_MARK).exists()
    if folder.is_dir() and not is_export and any(folder.iterdir()):
        cause = "is not an earlier export, and its files could be lost"
        raise InputError(cause, "Give --out a new or empty folder.", folder)
    try:
        with closing(Store(state, create=False)) as store:
            folder.mkdir(parents=True, exist_ok=True)
            written = _write(store, folder)
    except UnavailableError as error:
        raise InputError(str(error), "Try again once it is back.") from error
    except OSError as error:
        cure = "Choose a folder that may be written to."
        raise InputError(f"cannot be made ({error.strerror})", cure, folder) from error
    (folder / _OLD_MARK).unlink(missing_ok=True)
    counts = len(written.events), len(written.items), len(written.users)
    return dict(zip(("interactions", "items", "users"), counts, strict=True))


def _write(store: Store, folder: Path) -> ServiceExport:
    """Again, if someone was forgotten meanwhile."""
    reader = _Reader(store)
    for _ in range(_MOST_REWRITES):
        (written := reader.export()).write(folder)
        if not store.forgettings(after=written.step):
            break
    return written


def read_export(store: Store) -> ServiceExport:
    return _Reader(store).export()


class _Reader:
    """Reads the journals with no long snapshot, which would keep deleted rows in SQLite's log."""

    def __init__(self, store: Store) -> None:
        self._store, self._step, self._scale = store, 0, list[float]()
        self._events, self._tombstones = [_table([])], list[Entry]()
        self._users: dict[bytes, RowUpdate] = {}

    def export(self) -> ServiceExport:
        """Each call goes on where the last one ended."""
        with progress("Exporting", total=0, unit="change") as bar:
            for page in self._store.since(schema.people, self._step):
                self._read(page)
                bar.update(len(page))
        # Read after the events, so that it has every item that came before them.
        items = (entry.change for page in self._store.since(schema.items, 0) for entry in page)
        tombstones = last_owners(self._tombstones)
        return ServiceExport(
            "the service",
            self._step,
            _under_last_owners(pl.concat(self._events), tombstones),
            tombstones,
            Scale(self._scale[0], self._scale[1]) if self._scale else None,
            {item.name: item.cells for item in items if isinstance(item, RowUpdate)},
            _without_personal({user.name: user.cells for user in self._users.values()}),
        )

    def _read(self, page: Sequence[Entry]) -> None:
        events = []
        for entry in page:
            match entry.change:
                case Event(scale=scale) as event:
                    events.append((entry, event))
                    self._scale = [*(scale or self._scale)]
                case RowUpdate() as user:
                    self._users[entry.subject] = user
                case Forgotten() | Merged():
                    self._users.pop(entry.subject, None)
                    self._tombstones.append(entry)
        self._events.append(_table(events))
        self._step = page[-1].step


def _table(events: Sequence[tuple[Entry, Event]]) -> pl.DataFrame:
    columns = {name: [getattr(event, name) for _, event in events] for name in EVENT_COLUMNS}
    columns |= {name: [getattr(entry, name) for entry, _ in events] for name in _ENTRY_COLUMNS}
    columns["receipt"] = [f"{key:x}" for key in receipts_of([e for _, e in events]).tolist()]
    return pl.DataFrame(columns, {**EVENT_COLUMNS, **_ENTRY_COLUMNS})


def _under_last_owners(events: pl.DataFrame, tombstones: Sequence[Tombstone]) -> pl.DataFrame:
    """An event goes the way of its subject's next tombstone. A merged one keeps its receipt."""
    rows = [(bytes.fromhex(each.subject), each.step, each.into) for each in tombstones]
    ends = pl.DataFrame(
        rows, {"subject": pl.Binary, "end": pl.Int64, "owner": pl.String}, orient="row"
    )
    forgotten = ends.filter(pl.col("owner").is_null())["subject"].implode()
    is_merged = pl.col("owner").is_not_null()
    return (
        events.join_asof(
            ends,
            left_on="step",
            right_on="end",
            by="subject",
            strategy="forward",
            check_sortedness=False,
        )
        .filter(pl.col("end").is_null() | is_merged)
        .with_columns(
            user=pl.coalesce("owner", "user"),
            session=pl.when(~pl.col("other").is_in(forgotten).fill_null(False)).then("session"),
            receipt=pl.when(is_merged).then("receipt"),
        )
        .select(*EVENT_COLUMNS)
        .with_row_index(LINE, offset=2)
    )


def _without_personal(users: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """A store of version 1 kept every column that was sent."""
    personal = personal_columns({column: [] for cells in users.values() for column in cells})
    return {name: {c: row[c] for c in row if c not in personal} for name, row in users.items()}
