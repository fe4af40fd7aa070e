"""The store as a data folder, to give to `fit` or `add` after the original data."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import polars as pl

from newcomer.core.dataset import GUEST, Tombstone, digest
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
    receipts_of,
)
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

# What marked an export of version 1.
_OLD_MARK = ".newcomer-export"
# Where forgettings never pause, the export must still end.
_MOST_REWRITES = 10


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
    people = _read_on(store, 0)
    for _ in range(_MOST_REWRITES):
        # Read after the events, so that it has every item that came before them.
        items = [entry for page in store.since(schema.items, 0) for entry in page]
        (written := exported(people, items)).write(folder)
        people += (later := _read_on(store, written.step))
        if not any(isinstance(entry.change, Forgotten) for entry in later):
            break
    return written


def _read_on(store: Store, step: int) -> list[Entry]:
    entries: list[Entry] = []
    with progress("Exporting", total=0, unit="change") as bar:
        for page in store.since(schema.people, step):
            entries += page
            bar.update(len(page))
    return entries


def exported(people: Sequence[Entry], items: Sequence[Entry]) -> ServiceExport:
    """The journals' outcome. Read from the end, each history's last owner is known in time."""
    # Who has a subject's history from before their next tombstone: an id, or None for nobody.
    owners: dict[bytes | None, str | None] = {}
    forgotten: set[bytes] = set()
    events: list[tuple[Event, str | None]] = []
    users: dict[str, dict[str, str]] = {}
    tombstones = []
    for step, subject, other, change in reversed(people):
        match change:
            case Forgotten(until):
                owners[subject] = None
                forgotten.add(subject)
                tombstones.append(Tombstone(subject.hex(), step, until))
            case Merged(until, into):
                owners[subject] = owners.get(other, into)
                tombstones.append(Tombstone(subject.hex(), step, until, owners[subject]))
            case RowUpdate(name, cells) if subject not in owners:
                users.setdefault(name, cells)
            case Event() if subject not in owners or owners[subject]:
                events.append((change, owners.get(subject)))
    events.reverse()
    scales = (event.scale for event, _ in reversed(events) if event.scale)
    listed = (entry.change for entry in items if isinstance(entry.change, RowUpdate))
    return ServiceExport(
        "the service",
        people[-1].step if people else 0,
        _table(events, forgotten),
        tombstones[::-1],
        next((Scale(low, high) for low, high in scales), None),
        {item.name: item.cells for item in listed},
        _without_personal(dict(reversed(users.items()))),
    )


def _table(events: Sequence[tuple[Event, str | None]], forgotten: set[bytes]) -> pl.DataFrame:
    """Each event comes with the user whom it was merged into, if it was."""
    columns = defaultdict[str, list[object]](list)
    keys = receipts_of([event for event, _ in events]).tolist()
    for (event, owner), key in zip(events, keys, strict=True):
        if owner:
            event = event._replace(user=owner, receipt=f"{key:x}")
        if (
            forgotten
            and event.user
            and event.session
            and digest(GUEST + event.session) in forgotten
        ):
            event = event._replace(session=None)
        for name in EVENT_COLUMNS:
            columns[name].append(getattr(event, name))
    table = pl.DataFrame({name: columns[name] for name in EVENT_COLUMNS}, EVENT_COLUMNS)
    return table.with_row_index(LINE, offset=2)


def _without_personal(users: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """A store of version 1 kept every column that was sent."""
    personal = personal_columns({column: [] for cells in users.values() for column in cells})
    return {name: {c: row[c] for c in row if c not in personal} for name, row in users.items()}
