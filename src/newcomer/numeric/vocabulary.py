"""Attributes and words as the columns of a sparse matrix."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats, Ints, rows_of, starts_of, take_rows
from newcomer.core.catalog import MISSING, Column, Ids, Kind, Table, values_in
from newcomer.core.stop_words import UNMISTAKABLE
from newcomer.core.stored import Stored
from newcomer.core.words import words_in

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BINS = 10


@dataclass(frozen=True, eq=False)
class ColumnTerms(Stored):
    """One column's terms: its category values, its first `words` words, or ranges of numbers.

    Unless they are `folded`, the words keep their accents, and are cut only at spaces and stops.
    """

    kind: Kind
    names: Ids
    cuts: Floats
    words: int
    folded: bool = True

    @classmethod
    def learn(cls, column: Column, fewest: int, words: int) -> "ColumnTerms":
        cuts = _cuts(column.numbers()) if column.kind == "number" else np.zeros(0)
        each, cells = cls(column.kind, Ids(), cuts, words)._of_cells(column)
        counts: Counter[str] = Counter()
        for terms, uses in zip(each, np.bincount(cells).tolist(), strict=True):
            counts.update(dict.fromkeys(terms, uses))
        names = Ids(tuple(sorted(term for term, count in counts.items() if count >= fewest)))
        return cls(column.kind, names, cuts, words)

    def find(self, column: Column) -> tuple[Ints, Ints]:
        """The row and the term of each use. A term that was not learned is `MISSING`."""
        each, cells = self._of_cells(column)
        starts, uses = take_rows(starts_of(np.array([len(t) for t in each], np.int64)), cells)
        return rows_of(starts), self.names.find(chain.from_iterable(each))[uses]

    def _of_cells(self, column: Column) -> tuple[list[list[str]], Ints]:
        """The terms of each distinct cell, and which cell each row has."""
        if self.kind == "number":
            numbers = column.numbers()
            bins = np.where(np.isnan(numbers), 0, 1 + np.searchsorted(self.cuts, numbers))
            return [[f"range {n - 1}"] if n else [] for n in range(bins.max(initial=-1) + 1)], bins
        written, cells = column.distinct()
        if self.kind == "category":
            return [values_in(cell) for cell in written], cells
        words = _telling_words if self.folded else _words_as_written
        return [words(cell)[: self.words] for cell in written], cells


@dataclass(frozen=True, eq=False)
class Vocabulary(Stored):
    """The terms of a table, numbered column after column. Those of two columns never collide."""

    columns: dict[str, ColumnTerms]

    @classmethod
    def learn(cls, table: Table, *, fewest: int = 1, words: int = 0) -> "Vocabulary":
        """Keep the terms that at least `fewest` rows have, reading `words` words of each text."""
        return cls(
            {
                name: ColumnTerms.learn(column, fewest, words)
                for name, column in table.columns.items()
                if column.kind in ("category", "number") or (words and column.kind == "text")
            }
        )

    def __len__(self) -> int:
        return sum(len(terms.names) for terms in self.columns.values())

    def find(self, table: Table) -> Iterator[tuple[int, Ints, Ints]]:
        """For each column that `table` has too: its number, and each use's row and term."""
        offset = 0
        for number, (name, terms) in enumerate(self.columns.items()):
            if name in table.columns:
                rows, found = terms.find(table.columns[name])
                yield number, rows, np.where(found == MISSING, MISSING, found + offset)
            offset += len(terms.names)

    def matrix(self, table: Table) -> "csr_array":
        """Rows × terms, with a one for each use."""
        return self.uses(table)[0]

    def uses(self, table: Table) -> tuple["csr_array", Ints]:
        """`matrix`, and how many terms each row has that were not learned."""
        from scipy.sparse import csr_array

        found = [np.stack([rows, terms]) for _, rows, terms in self.find(table)]
        rows, terms = np.concatenate([np.zeros((2, 0), np.int64), *found], axis=1)
        known = terms != MISSING
        ones, cells = np.ones(known.sum(), np.float32), (rows[known], terms[known])
        unknown = np.bincount(rows[~known], minlength=table.size)
        return csr_array((ones, cells), (table.size, len(self))), unknown


def _telling_words(text: str) -> list[str]:
    return [word for word in words_in(text) if word not in UNMISTAKABLE]


def _words_as_written(text: str) -> list[str]:
    """Weights in a model file of the first format were learned for these."""
    return list(dict.fromkeys(re.findall(r"\w+", text.casefold())))


def _cuts(numbers: Floats) -> Floats:
    """Between the values if they are few, and otherwise at the deciles."""
    numbers = numbers[~np.isnan(numbers)]
    tops = values = np.unique(numbers)
    if len(values) > _BINS:
        tops = np.unique(np.quantile(numbers, np.arange(1, _BINS) / _BINS, method="lower"))
    above = np.searchsorted(values, tops, side="right")
    inside = above < len(values)
    cuts: Floats = tops[inside] / 2 + values[above[inside]] / 2
    return cuts
