"""Attributes of items, entities or people, kept as they were written."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.ids import MISSING, Ids
from newcomer.core.stored import Stored

Kind = Literal["category", "number", "text"]


def values_in(cell: str) -> list[str]:
    """The category values of a cell: `a|b` is two."""
    return [value for value in dict.fromkeys(map(str.strip, cell.split("|"))) if value]


def number_in(cell: str) -> float:
    """The cell's finite number, or NaN."""
    try:
        number = float(cell)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


@dataclass(frozen=True, eq=False)
class Column(Stored):
    """Each distinct cell once, and for each row its position among them, or `MISSING`."""

    kind: Kind
    cells: Ids
    codes: Ints

    @classmethod
    def of(cls, kind: Kind, cells: Iterable[str | None]) -> "Column":
        written = [cell or "" for cell in cells]
        distinct = Ids().extended(cell for cell in written if cell)
        return cls(kind, distinct, distinct.find(written))

    def cell(self, row: int) -> str:
        code = int(self.codes[row])
        return "" if code == MISSING else self.cells[code]

    def cells_at(self, rows: Ints) -> list[str]:
        cells = self.cells.names
        return ["" if code == MISSING else cells[code] for code in self.codes[rows].tolist()]

    def distinct(self) -> tuple[list[str], Ints]:
        """The cells in use, with "" for an empty one, and each row's position among those."""
        codes, inverse = np.unique(self.codes, return_inverse=True)
        return ["" if code == MISSING else self.cells[code] for code in codes.tolist()], inverse

    def numbers(self) -> Floats:
        cells, inverse = self.distinct()
        return np.array([number_in(cell) for cell in cells], np.float64)[inverse]

    def take(self, rows: Ints) -> "Column":
        """The given rows, where row `MISSING` is an empty one."""
        codes, filled = np.full(len(rows), MISSING, np.int32), rows != MISSING
        codes[filled] = self.codes[rows[filled]]
        return Column(self.kind, self.cells, codes)

    def compacted(self) -> "Column":
        """The same rows, with no trace of the cells that none of them holds."""
        return Column.of(self.kind, (self.cell(row) for row in range(len(self.codes))))

    def overwritten(self, rows: Ints, given: "Column") -> "Column":
        """Row `rows[n]` becomes row `n` of `given`. The kind stays, unless nothing was here."""
        cells = self.cells.extended(given.cells)
        codes = self.codes.copy()
        codes[rows] = np.append(cells.find(given.cells), MISSING)[given.codes]
        return Column(self.kind if self.cells else given.kind, cells, codes)


@dataclass(frozen=True, eq=False)
class Table(Stored):
    size: int = 0
    columns: dict[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, *rows: Mapping[str, str]) -> "Table":
        """Whoever reads it knows each column's kind from training."""
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: Column.of("category", (row.get(name) for row in rows)) for name in names}
        return cls(len(rows), columns)

    def row(self, row: int) -> dict[str, str]:
        return {name: cell for name, column in self.columns.items() if (cell := column.cell(row))}

    def take(self, rows: Ints) -> "Table":
        """The given rows, where row `MISSING` is an empty one."""
        return Table(len(rows), {name: col.take(rows) for name, col in self.columns.items()})

    def grown(self, size: int) -> "Table":
        """With empty rows appended, up to `size`."""
        if size == self.size:
            return self
        rows = np.arange(size)
        return self.take(np.where(rows < self.size, rows, MISSING))

    def compacted(self) -> "Table":
        return Table(self.size, {name: col.compacted() for name, col in self.columns.items()})

    def overwritten(self, rows: Ints, given: "Table") -> "Table":
        """In the columns that `given` has, row `rows[n]` becomes its row `n`, even if empty."""
        columns = dict(self.columns)
        for name, column in given.columns.items():
            blank = Column(column.kind, Ids(), np.full(self.size, MISSING, np.int32))
            columns[name] = columns.get(name, blank).overwritten(rows, column)
        return Table(self.size, columns)

    def filled_from(self, given: "Table") -> "Table":
        """Row by row, each cell that `given` fills replaces the one here."""
        table = self
        for name, column in given.columns.items():
            rows = np.flatnonzero(column.codes != MISSING)
            table = table.overwritten(rows, Table(len(rows), {name: column.take(rows)}))
        return table

    def texts(self, row: int) -> list[str]:
        """The row's filled text cells, in column order."""
        cells = (column.cell(row) for column in self.columns.values() if column.kind == "text")
        return [cell for cell in cells if cell]
