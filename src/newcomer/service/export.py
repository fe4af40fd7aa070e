"""The store as a data folder, to give to `fit` after the original data."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl
import sqlalchemy as sql

from newcomer.core.atomic import replacing
from newcomer.core.errors import InputError, warn
from newcomer.core.progress import progress
from newcomer.data.formulas import with_quoted_texts
from newcomer.service.store import schema
from newcomer.service.store.changes import Description, Event, overlaid
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.spelling import surviving, without_nul
from newcomer.service.store.store import Store, pages

# Tells an export, which the next one may replace, from someone's own data.
_MARK, _FORMAT = ".newcomer-export", b"format=1\n"
_EVENT_COLUMNS = {
    **dict.fromkeys(("user", "item"), pl.String),
    **dict.fromkeys(("rating", "weight", "timestamp"), pl.Float64),
    **dict.fromkeys(("session", "id"), pl.String),
}


def export(state: str, folder: Path) -> dict[str, int]:
    """Returns how many rows each table has. No file takes its place until all are written."""
    if folder.is_dir() and not (folder / _MARK).exists() and any(folder.iterdir()):
        cause = "is not an earlier export, and its files could be lost"
        raise InputError(cause, "Give --out a new or empty folder.", folder)
    try:
        with closing(Store(state, create=False)) as store, store.snapshot() as connection:
            tables = _tables(connection)
    except UnavailableError as error:
        raise InputError(str(error), "Try again once it is back.") from error
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cure = "Choose a folder that may be written to."
        raise InputError(f"cannot be made ({error.strerror})", cure, folder) from error
    with ExitStack() as drafts:
        for name, table in tables.items():
            table.write_csv(draft := drafts.enter_context(replacing(folder / f"{name}.csv")))
            draft.flush()
        drafts.enter_context(replacing(folder / _MARK)).write(_FORMAT)
    return {name: len(table) for name, table in tables.items()}


def _tables(connection: sql.Connection) -> dict[str, pl.DataFrame]:
    events, users = [_events([])], []
    count = connection.scalars(sql.select(sql.func.count()).select_from(schema.people)).one()
    with progress("Exporting", count, "event") as bar:
        for page in pages(connection, schema.people):
            events.append(_events([change for *_, change in page if isinstance(change, Event)]))
            users += [change for *_, change in page if isinstance(change, Description)]
            bar.update(len(page))
    listed = (change for page in pages(connection, schema.items) for *_, change in page)
    items = [change for change in listed if isinstance(change, Description)]
    rows = pl.concat(events)
    used = (
        _ids(c) if c.dtype == pl.String else c
        for c in rows
        if c.count() or c.name in ("user", "item")
    )
    return {
        "interactions": pl.DataFrame(used),
        "items": _described("item", items),
        "users": _described("user", users),
    }


def _events(events: Sequence[Event]) -> pl.DataFrame:
    columns = {name: [getattr(event, name) for event in events] for name in _EVENT_COLUMNS}
    return pl.DataFrame(columns, _EVENT_COLUMNS)


def _described(key: str, descriptions: Sequence[Description]) -> pl.DataFrame:
    """Only columns that some row was given, so that the original data still decides the others."""
    blank = overlaid({}, {column: "" for each in descriptions for column in each.given})
    rows = [overlaid(overlaid(blank, each.whole), each.given) for each in descriptions]
    ids = _ids(pl.Series(key, [each.name for each in descriptions], pl.String))
    cells = (pl.Series(c, [without_nul(row[c]) or None for row in rows], pl.String) for c in blank)
    return with_quoted_texts(pl.DataFrame([ids, *cells]), key)


def _ids(ids: pl.Series) -> pl.Series:
    if ids.str.contains("\0", literal=True).any():
        warn(f"A file cannot hold the character NUL, so the column {ids.name!r} has ␀ for it.")
    names = surviving([without_nul(name) for name in ids.fill_null("")])
    return pl.Series(ids.name, names, pl.String).replace("", None)
