"""Tables that describe items, users or entities, laid over what is known of them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from newcomer.core.arrays import Flags, Ints
from newcomer.core.errors import some_of, warn
from newcomer.core.ids import MISSING, Ids
from newcomer.core.table import Column, Table
from newcomer.data.cells import Coded, ids_in, trimmed
from newcomer.data.formulas import unquoted
from newcomer.data.kinds import NAME_OF_CODES, kind_of, non_numbers
from newcomer.data.numbers import with_plain_numbers
from newcomer.data.sheet import Sheet


class Records(NamedTuple):
    """A sheet with one row for each of `names`."""

    names: list[str]
    sheet: Sheet

    @classmethod
    def of(cls, sheet: Sheet, key: str) -> "Records":
        """Where an id has several rows, the last one counts."""
        names, codes = ids_in(sheet, key)
        if len(names) == len(sheet):
            return cls(names, sheet)
        last = np.zeros(len(names), np.int64)
        np.maximum.at(last, codes, np.arange(len(codes)))
        cells = sheet.rows[sheet.columns]
        differs = pl.Series(np.zeros(len(sheet), bool))
        for column in cells:
            differs |= column.ne_missing(column.gather(last[codes]))
        if differs.any():
            warn(f"{sheet.places(differs)}: a later row has the same {key}, and is used instead.")
        return cls(names, replace(sheet, rows=sheet.rows[last]))

    def table(self, columns: Sequence[str]) -> Table:
        coded = {name: Coded.of(_cells(self.sheet, name)) for name in columns}
        return Table(
            len(self.names),
            {name: Column("category", Ids(tuple(c.names)), c.codes) for name, c in coded.items()},
        )


def _cells(sheet: Sheet, column: str) -> pl.Series:
    cells = trimmed(sheet, column).str.normalize("NFC")
    cells = unquoted(cells) if sheet.separator else cells
    is_words = column in ("title", "description", "name") or NAME_OF_CODES.search(column)
    return cells if is_words else with_plain_numbers(sheet, column, cells)


def described(
    known: Table,
    ids: Ids,
    records: Sequence[Records],
    *,
    leaving: Collection[str],
    texts: Collection[str] = (),
) -> Table:
    """A row for each of `ids`, in which the columns that the records have are theirs.

    A column keeps its kind once it has held something, because a model was fitted on that.
    """
    table = known.grown(len(ids))
    for given in records:
        columns = [name for name in given.sheet.columns if name not in leaving]
        spelling = {name.casefold(): name for name in table.columns if name not in columns}
        cells = given.table(columns).columns.items()
        named = {spelling.pop(name.casefold(), name): column for name, column in cells}
        rows = Table(len(given.names), named)
        warn_of_non_numbers(given.sheet.origin, rows, known)
        table = table.overwritten(ids.find(given.names), rows)
    settled = {name for name, column in known.columns.items() if column.cells}
    return Table(
        table.size,
        {
            name: column if name in settled else replace(column, kind=kind_of(name, column, texts))
            for name, column in table.columns.items()
        },
    )


def warn_of_non_numbers(origin: str, given: Table, known: Table) -> None:
    for name, column in given.columns.items():
        is_numeric = name in known.columns and known.columns[name].kind == "number"
        if is_numeric and (odd := non_numbers(column.cells)):
            warn(
                f"{origin}: the column {name!r} holds plain numbers like 1234.5, so these count "
                f"as missing: {some_of([cell[:40] for cell in odd], most=3)}."
            )


def edited_rows(before: Table, after: Table, *, only_text: bool = False) -> Ints:
    """The rows of `after`, which grew from `before`, that are new or differ."""
    edited: Flags = np.arange(after.size) >= before.size
    for name, column in after.columns.items():
        if column.kind == "text" or not only_text:
            old = before.columns[name].codes if name in before.columns else MISSING
            edited[: before.size] |= column.codes[: before.size] != old
    return np.flatnonzero(edited)
