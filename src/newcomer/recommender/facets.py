"""The columns of items.csv, indexed by value."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints, rows_of, starts_of, take_rows
from newcomer.core.errors import InputError, choose_from
from newcomer.core.ids import Ids
from newcomer.core.table import Column, Kind, Table, number_in, values_in


@dataclass(frozen=True, eq=False)
class Facet:
    """One column. Item `i` has the `values` at `codes[starts[i]:starts[i + 1]]`."""

    name: str
    kind: Kind
    values: Ids
    starts: Ints
    codes: Ints

    @classmethod
    def of(cls, name: str, column: Column) -> "Facet":
        cells, rows = column.distinct()
        each = [_values(column.kind, cell) for cell in cells]
        values = Ids().extended(chain.from_iterable(each))
        starts, uses = take_rows(starts_of(np.array([len(v) for v in each], np.int64)), rows)
        return cls(name, column.kind, values, starts, values.find(chain.from_iterable(each))[uses])

    @cached_property
    def numbers(self) -> Floats:
        """Each value as a number, or NaN."""
        return np.array([number_in(value) for value in self.values], np.float64)

    @cached_property
    def uses(self) -> Ints:
        """How many items have each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    def spelled(self, text: str) -> Flags:
        """The value that is written so, or else those that differ only in letter case."""
        if text in self.values:
            return np.asarray(np.arange(len(self.values)) == self.values.find([text]))
        return np.array([value.casefold() == text.casefold() for value in self.values], bool)

    def holders(self, values: Flags) -> Flags:
        """The items that have any of the flagged values."""
        items = np.zeros(len(self.starts) - 1, bool)
        items[self._owners[values[self.codes]]] = True
        return items

    def codes_of(self, item: int) -> Ints:
        return self.codes[self.starts[item] : self.starts[item + 1]]

    @cached_property
    def _owners(self) -> Ints:
        return rows_of(self.starts)


@dataclass(frozen=True, eq=False)
class Facets:
    """Each column is indexed when it is first asked for."""

    table: Table
    _indexed: dict[str, Facet] = field(default_factory=dict)

    def get(self, name: str) -> Facet | None:
        columns = self.table.columns
        if name not in columns:
            name = next((known for known in columns if known.casefold() == name.casefold()), name)
        if name in columns and name not in self._indexed:
            self._indexed[name] = Facet.of(name, columns[name])
        return self._indexed.get(name)

    def __getitem__(self, name: str) -> Facet:
        if facet := self.get(name):
            return facet
        none = "They have none: give the model an items.csv, with `fit` or `add`."
        cure = choose_from(name, self.table.columns) if self.table.columns else none
        raise InputError(f"the items have no column {name!r}", cure)

    def categories(self) -> list[Facet]:
        return [self[name] for name, col in self.table.columns.items() if col.kind == "category"]


def _values(kind: Kind, cell: str) -> list[str]:
    if kind == "category":
        return values_in(cell)
    if kind == "number":
        return [] if math.isnan(number := number_in(cell)) else [repr(number)]
    return [cell.strip()] if cell.strip() else []
