"""Changing some cells of items or users: the one way for files, `add` and the service."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from newcomer.core.arrays import Ints
from newcomer.core.catalog import MISSING, Catalog, Column, Ids, Kind, Table
from newcomer.core.errors import warn
from newcomer.data.attributes import attribute_in, kind_of, warn_of_non_numbers
from newcomer.data.cells import flags_in, ids_in, warn_of_lookalikes
from newcomer.data.personal import in_words, personal_columns
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.times import time_in, times_in

# For each item or user, only the cells that were given. An empty one is cleared.
Rows: TypeAlias = Mapping[str, Mapping[str, str]]

_ITEM_KINDS: dict[str, Kind] = {
    "title": "text",
    "description": "text",
    "image": "picture",
    "vector": "vector",
}


class Patch(NamedTuple):
    """Row `n` of `cells` is for `names[n]`. Columns that it lacks stay as they are.

    The files of its pictures are in the `folder`.
    """

    origin: str
    names: list[str]
    cells: Table
    folder: Path | None = None

    @classmethod
    def of(cls, sheet: Sheet, key: str) -> "Patch":
        """Where an id has several rows, the last filled cell of each column counts."""
        names, codes = ids_in(sheet, key)
        columns = [column for column in sheet.columns if column != key]
        if len(names) < len(sheet):
            rows = sheet.rows.with_columns(pl.Series(key, codes))
            last = pl.exclude(key).drop_nulls().last()
            merged = rows.group_by(key, maintain_order=True).agg(last)
            differs = pl.any_horizontal(
                False, *(pl.col(c) != merged[c].gather(codes) for c in columns)
            )
            if (lost := rows.with_columns(differs.alias(LINE))[LINE].fill_null(False)).any():
                warn(f"{sheet.places(lost)}: a later row has the same {key}, and is used instead.")
            sheet = replace(sheet, rows=merged)
        if key == "item" and "hidden" in sheet:
            sheet = sheet.with_columns(flags_in(sheet, "hidden").cast(pl.String))
        cells = {
            column: _times(sheet, column)
            if (key, column) == ("item", "listed_at")
            else attribute_in(sheet, column)
            for column in columns
        }
        return cls(sheet.origin, names, Table(len(names), cells), sheet.folder)

    def without_personal(self, known: Table) -> "Patch":
        """For users, of whom a model holds the `known` attributes."""
        columns = self.cells.columns
        rows = np.arange(self.cells.size)
        cells = {name: column.cells_at(rows) for name, column in columns.items()}
        if not (personal := personal_columns(cells, known.columns)):
            return self
        warn(f"{self.origin}: {in_words(personal)}.")
        kept = {name: column for name, column in columns.items() if name not in personal}
        return self._replace(cells=Table(self.cells.size, kept))

    def without(self, names: Collection[str]) -> "Patch":
        kept = np.flatnonzero([name not in names for name in self.names])
        cells = self.cells.take(kept).compacted()
        return Patch(self.origin, [self.names[row] for row in kept], cells)


def _times(sheet: Sheet, column: str) -> Column:
    seconds = times_in(sheet, column).tolist()
    return Column.of("number", (None if np.isnan(each) else repr(each) for each in seconds))


def patches_of(origin: str, rows: Rows) -> list[Patch]:
    """One that names everyone, and one for each column."""
    columns = defaultdict[str, dict[str, str]](dict)
    for name, cells in rows.items():
        for column, cell in cells.items():
            columns[column][name] = cell
    tables = (
        ([*cells], Table(len(cells), {column: Column.of("category", cells.values())}))
        for column, cells in columns.items()
    )
    return [Patch(origin, [*rows], Table(len(rows))), *(Patch(origin, *each) for each in tables)]


def patched(
    known: Table, ids: Ids, patches: Sequence[Patch], roles: Mapping[str, Kind] = {}
) -> Table:
    """A row for each of `ids`. A column is the same in any letter case.

    It keeps its kind once it has held something, because a model was fitted on that.
    """
    table = known.grown(len(ids))
    for origin, names, cells, _ in patches:
        spelling = {n.casefold(): n for n in (*roles, *table.columns) if n not in cells.columns}
        named = {
            name if name in table.columns else spelling.pop(name.casefold(), name): column
            for name, column in cells.columns.items()
        }
        warn_of_non_numbers(origin, rows := Table(len(names), named), known)
        table = table.overwritten(ids.find(names), rows)
    settled = {name for name, column in known.columns.items() if column.cells}
    columns = {
        name: column if name in settled else replace(column, kind=kind_of(name, column, roles))
        for name, column in table.columns.items()
    }
    return Table(table.size, columns)


def with_items(catalog: Catalog, patches: Sequence[Patch], more: Iterable[str] = ()) -> Catalog:
    """The catalog with these items, and `more` that have no cells.

    The column `hidden` is no attribute. Its cells are `true`, `false`, or empty for no change.
    Nor is `listed_at`, whose cells `time_in` reads.
    """
    items = extended(catalog.items, patches, more, "items")
    hidden, described = np.pad(catalog.hidden, (0, len(items) - len(catalog))), []
    listed_at = np.append(catalog.listed_at, np.full(len(items) - len(catalog.listed_at), np.nan))
    rows = np.arange(len(items))
    pictures = catalog.pictures and catalog.pictures.take(
        np.where(rows < len(catalog), rows, MISSING)
    )
    for patch in patches:
        origin, names, cells, _ = patch
        columns = dict(cells.columns)
        if name := cells.column_called("image"):
            columns[name], thumbnails = _pictures_of(patch, columns[name], catalog)
            pictures = _overwritten(pictures, len(items), items.find(names), thumbnails)
        if flags := columns.pop("hidden", None):
            given = flags.codes != MISSING
            hidden[items.find(names)[given]] = flags.codes[given] == flags.cells.find(["true"])
        if times := columns.pop("listed_at", None):
            listed_at[items.find(names)] = np.array([*map(time_in, times.cells), np.nan])[
                times.codes
            ]
        described.append(Patch(origin, names, Table(len(names), columns)))
    attributes = patched(catalog.attributes, items, described, _ITEM_KINDS)
    return replace(
        catalog,
        items=items,
        attributes=attributes,
        hidden=hidden,
        listed_at=listed_at,
        pictures=pictures,
    )


def _pictures_of(patch: Patch, given: Column, catalog: Catalog) -> tuple[Column, Column]:
    from newcomer.data.pictures import read_pictures

    items, earlier = catalog.items.find(patch.names), [("", "")] * len(patch.names)
    if catalog.pictures and (name := catalog.attributes.column_called("image")):
        columns, rows = (catalog.attributes.columns[name], catalog.pictures), np.arange(len(items))
        earlier = [*zip(*(each.take(items).cells_at(rows) for each in columns), strict=True)]
    cells = given.cells_at(np.arange(len(items)))
    return read_pictures(patch.origin, patch.folder, patch.names, cells, earlier)


def _overwritten(known: Column | None, size: int, rows: Ints, given: Column) -> Column | None:
    """None as long as no row was ever filled."""
    if known is None and not given.cells:
        return None
    return (known or Column.of(given.kind, [""] * size)).overwritten(rows, given)


def extended(known: Ids, patches: Sequence[Patch], more: Iterable[str], noun: str) -> Ids:
    ids = known.extended([*(name for patch in patches for name in patch.names), *more])
    warn_of_lookalikes(ids, len(known), noun)
    return ids
