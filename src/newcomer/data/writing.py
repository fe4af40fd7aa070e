"""A `Dataset` as a data folder."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats, Ints
from newcomer.core.atomic import atomic_write
from newcomer.core.catalog import MISSING, Catalog, Column, Table
from newcomer.core.dataset import GUEST, Dataset, digest
from newcomer.core.errors import InputError
from newcomer.core.profiles import EventKind, Profiles
from newcomer.core.scale import DISLIKE, SEEN
from newcomer.data.cells import without_dot_zero
from newcomer.data.events import LABELS, EventTable
from newcomer.data.formulas import with_quoted_texts
from newcomer.data.roles import ROLES
from newcomer.data.thumbnails import content_of

_PICTURES = "images"
_KINDS = [kind.name.lower() if kind else None for kind in EventKind]
_IDS = {
    "interactions": ("user", "item", *LABELS),
    "items": ("item",),
    "users": ("user",),
    "graph": ("head", "tail"),
    "entities": ("entity",),
}


def write_folder(
    dataset: Dataset, folder: str | os.PathLike[str], events: Sequence[EventTable] = ()
) -> list[Path]:
    """Write the files that reading gives the data set back from, and return their paths.

    None takes its place until all are written. The scale is not kept. Rows' ids and named users'
    sessions are kept only if the `events` that the data set was made of are given. Pictures are
    written as their thumbnails, under new names.
    """
    folder, (catalog, pictures) = Path(folder), _with_picture_files(dataset.catalog)
    tables = {
        "interactions": _as_given(events) if events else _interactions(dataset),
        "items": _items(catalog),
        "users": _users(dataset),
        "graph": _graph(dataset.catalog),
        "entities": _entities(dataset.catalog),
    }
    paths = {part: folder / f"{part}.csv" for part in tables}
    needed = [part for part, table in tables.items() if len(table) or part == "interactions"]
    for part, path in paths.items():
        if part not in needed and os.path.lexists(path):
            cause = "is of another data set, and would be read with this one"
            raise InputError(cause, "Remove it, or choose another folder.", path)
    is_new = not os.path.lexists(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as drafts:
            for part in needed:
                draft = drafts.enter_context(atomic_write(paths[part]))
                with_quoted_texts(tables[part], *_IDS[part]).write_csv(draft)
                draft.flush()
            # A file is named for its content, so it replaces no other.
            for thumbnail, name in pictures.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content_of(thumbnail))
    except OSError as error:
        cure = "Choose a folder that has room and may be written to."
        raise InputError(f"cannot be written ({error.strerror})", cure, folder) from error
    finally:
        if is_new:
            # Succeeds only if nothing was written.
            with suppress(OSError):
                folder.rmdir()
    return [paths[part] for part in needed] + [folder / _PICTURES] * bool(pictures)


def event_column(events: Profiles) -> pl.Series:
    """Each event's kind, or null. Without a rating, only this tells a dislike from a like."""
    is_dislike = np.isnan(events.ratings) & (events.opinions == DISLIKE)
    return _gathered(_KINDS, np.where(is_dislike, EventKind.DISLIKE, events.kinds)).alias("event")


def _with_picture_files(catalog: Catalog) -> tuple[Catalog, dict[str, str]]:
    """Also each thumbnail's file. A cell that led to no picture stays as it is."""
    table, thumbnails = catalog.attributes, catalog.thumbnails(items := np.arange(len(catalog)))
    files = {each: f"{_PICTURES}/{digest(each).hex()}.webp" for each in thumbnails if each}
    if not files or (name := table.column_called("image")) is None:
        return catalog, {}
    cells = Column.of("picture", map(files.get, thumbnails, table.columns[name].cells_at(items)))
    return replace(catalog, attributes=Table(table.size, table.columns | {name: cells})), files


def _as_given(events: Sequence[EventTable]) -> pl.DataFrame:
    """Every row that counts, in the order of its source."""
    rows = pl.concat(map(_rows_of, events), how="diagonal")
    numbers = (_numbers(c.to_numpy()).alias(c.name) for c in rows if c.dtype.is_float())
    return rows.with_columns(numbers).select(r for r in ROLES["interactions"] if r in rows.columns)


def _rows_of(events: EventTable) -> pl.DataFrame:
    people, lines = _gathered(events.users.names, events.users.codes), events.lines
    is_guest = pl.col("user").str.starts_with(GUEST)
    numbers = {"rating": events.ratings, "weight": events.weights, "timestamp": events.times}
    rows = pl.DataFrame(
        {
            "user": people,
            "item": _gathered(events.items.names, events.items.codes),
            **{name: values for name, values in numbers.items() if values is not None},
            **{label: without_dot_zero(lines.text(label)) for label in LABELS if label in lines},
        }
    )
    if events.kinds is not None:
        rows = rows.with_columns(event=_gathered(_KINDS, events.kinds))
    if "session" in lines:
        session = pl.when(is_guest).then(pl.col("user").str.strip_prefix(GUEST))
        rows = rows.with_columns(
            session=session.otherwise("session"), user=pl.when(~is_guest).then("user")
        )
    return rows


def _interactions(dataset: Dataset) -> pl.DataFrame:
    events, people = dataset.profiles, dataset.profiles.people
    columns = {
        "user": _gathered((None if u.startswith(GUEST) else u for u in dataset.users), people),
        "item": _gathered(dataset.catalog.items, events.items),
    }
    if not np.isnan(events.ratings).all():
        columns["rating"] = _numbers(events.ratings)
    if (kinds := event_column(events)).count():
        columns["event"] = kinds
    weights = np.where(np.isnan(events.ratings) & (events.opinions == SEEN), 0, events.weights)
    if (weights != 1).any():
        columns["weight"] = _numbers(weights)
    if not np.isnan(events.times).all():
        columns["timestamp"] = _numbers(events.times)
    sessions = [user[1:] if user.startswith(GUEST) else None for user in dataset.users]
    if any(sessions):
        columns["session"] = _gathered(sessions, people)
    return pl.DataFrame(columns)


def _items(catalog: Catalog) -> pl.DataFrame:
    items = _described("item", catalog.items, catalog.attributes)
    if not np.isnan(catalog.listed_at).all():
        items = items.with_columns(listed_at=_numbers(catalog.listing_times()))
    return items.with_columns(hidden=catalog.hidden) if catalog.hidden.any() else items


def _users(dataset: Dataset) -> pl.DataFrame:
    users = _described("user", dataset.users, dataset.profiles.attributes)
    return users.filter(~pl.col("user").str.starts_with(GUEST))


def _graph(catalog: Catalog) -> pl.DataFrame:
    heads, relations, tails = catalog.triples.T
    # Reversed, the entities are where `~position` counts from the end.
    nodes = pl.Series([*catalog.items, *catalog.entities.names[::-1]], dtype=pl.String)
    kinds = _gathered(catalog.relations, relations)
    return pl.DataFrame({"head": nodes[heads], "relation": kinds, "tail": nodes[tails]})


def _entities(catalog: Catalog) -> pl.DataFrame:
    entities = _described("entity", catalog.entities, catalog.entity_texts)
    if "name" not in entities:
        entities = entities.with_columns(name=pl.lit(None, pl.String))
    return entities.filter(catalog.items.find(catalog.entities) == MISSING)


def _described(key: str, ids: Iterable[str], table: Table) -> pl.DataFrame:
    cells = {name: _gathered([*c.cells, None], c.codes) for name, c in table.columns.items()}
    return pl.DataFrame({key: pl.Series(list(ids), dtype=pl.String), **cells})


def _gathered(texts: Iterable[str | None], positions: Ints) -> pl.Series:
    return pl.Series(list(texts), dtype=pl.String).gather(positions)


def _numbers(values: Floats) -> pl.Series:
    """Whole numbers without a point, if all are."""
    numbers = pl.Series(values).fill_nan(None)
    is_whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
    return numbers.cast(pl.Int64) if is_whole else numbers
