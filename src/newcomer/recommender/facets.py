"""The columns of items.csv, indexed by value."""

import math
import unicodedata
from collections import Counter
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
    """One column. Item `i` has the `values` at `codes[starts[i]:starts[i + 1]]`.

    Spellings with the same `folded` form are one value, which goes by the commonest of them.
    """

    name: str
    kind: Kind
    values: Ids
    keys: Ids
    starts: Ints
    codes: Ints

    @classmethod
    def of(cls, name: str, column: Column) -> "Facet":
        cells, rows = column.distinct()
        each = [_values(column.kind, cell) for cell in cells]
        uses = Counter[str]()
        for held, count in zip(each, np.bincount(rows).tolist(), strict=True):
            for value in held:
                uses[value] += count
        key_of = {value: folded(value) for value in uses}
        spellings = dict.fromkeys(key_of.values(), "")
        for value, _ in reversed(uses.most_common()):
            spellings[key_of[value]] = value
        keys, values = Ids(tuple(spellings)), Ids(tuple(spellings.values()))
        each = [[*dict.fromkeys(key_of[value] for value in held)] for held in each]
        starts, places = take_rows(starts_of(np.array([len(v) for v in each], np.int64)), rows)
        codes = keys.find(chain.from_iterable(each))[places]
        return cls(name, column.kind, values, keys, starts, codes)

    @cached_property
    def numbers(self) -> Floats:
        """Each value as a number, or NaN."""
        return np.array([number_in(value) for value in self.values], np.float64)

    @cached_property
    def uses(self) -> Ints:
        """How many items have each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    def uses_among(self, items: Flags) -> Ints:
        """How many of the flagged items have each value."""
        return np.bincount(self.codes[items[self._owners]], minlength=len(self.values))

    def spelled(self, text: str) -> Flags:
        """The value that is written so, in any letter case."""
        return np.asarray(np.arange(len(self.values)) == self.keys.find([folded(text)]))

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


def folded(value: str) -> str:
    """Without what a reader takes for no difference: letter case, spacing and Unicode's forms."""
    return " ".join(unicodedata.normalize("NFD", value).casefold().split())


def _values(kind: Kind, cell: str) -> list[str]:
    if kind == "category":
        return values_in(cell)
    if kind == "number":
        return [] if math.isnan(number := number_in(cell)) else [repr(number)]
    return [cell.strip()] if cell.strip() else []
