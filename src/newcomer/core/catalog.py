"""What can be recommended, and the ids and tables of attributes that describe items and people."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Literal

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.stored import Stored

MISSING = -1
# The cells of the last two are no features themselves. They lead to `Catalog.vectors`.
Kind = Literal["category", "number", "text", "picture", "vector"]


@dataclass(frozen=True)
class Ids(Stored):
    """Distinct texts in a fixed order. More can be appended, but none ever moves."""

    names: tuple[str, ...] = ()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, position: int) -> str:
        return self.names[position]

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def find(self, names: Iterable[str]) -> Ints:
        """Each name's position, or `MISSING`."""
        return np.fromiter(map(self._positions.get, names, repeat(MISSING)), np.int32)

    def take(self, positions: Ints) -> list[str]:
        return [self.names[position] for position in positions.tolist()]

    def extended(self, names: Iterable[str]) -> "Ids":
        new = tuple(name for name in dict.fromkeys(names) if name not in self._positions)
        return Ids(self.names + new) if new else self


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
    """Attributes of items, entities or people, kept as they were written."""

    size: int = 0
    columns: dict[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, *rows: Mapping[str, str]) -> "Table":
        """Whoever reads it knows each column's kind from training."""
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: Column.of("category", (row.get(name) for row in rows)) for name in names}
        return cls(len(rows), columns)

    def column_called(self, given: str) -> str | None:
        """The column with this name, or else with this name in any letter case."""
        alike = (name for name in self.columns if name.casefold() == given.casefold())
        return given if given in self.columns else next(alike, None)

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


@dataclass(frozen=True, eq=False)
class TextVectors(Stored):
    """A vector for each item and entity from the encoder `model`, or zeros where it has no text."""

    model: str
    items: Floats
    entities: Floats


@dataclass(frozen=True, eq=False)
class Catalog(Stored):
    """An item can be edited or hidden, but its position never changes.

    `triples` has a row (head, relation, tail) for each distinct fact. An end is an item's
    position, or `~position` of an entity, so that either list can grow. `listed_at` may stop short
    of the last items: read it through `listing_times`.

    `pictures` has the thumbnails, as `data:` URLs. `vectors` has a row for each item, or zeros,
    under the columns that were filled at the fit: `image`, as the `image_model` sees it, and
    `vector`, the owner's own.
    """

    items: Ids = field(default_factory=Ids)
    attributes: Table = field(default_factory=Table)
    hidden: Mask = field(default_factory=lambda: np.zeros(0, bool))
    entities: Ids = field(default_factory=Ids)
    entity_texts: Table = field(default_factory=Table)
    relations: Ids = field(default_factory=Ids)
    triples: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int32))
    text: TextVectors | None = None
    listed_at: Floats = field(default_factory=lambda: np.zeros(0))
    pictures: Column | None = None
    image_model: str | None = None
    vectors: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    def listing_times(self) -> Floats:
        """When each item came on offer, or NaN."""
        return np.append(self.listed_at, np.full(len(self) - len(self.listed_at), np.nan))

    def title(self, item: int) -> str:
        titles = self.attributes.columns.get("title")
        return titles.cell(item) if titles else ""

    def title_of(self, name: str) -> str:
        """By the item's id. An unknown one has none."""
        return self.title(self.items.find([name])[0]) if name in self.items else ""

    def titles(self, items: Ints) -> list[str]:
        titles = self.attributes.columns.get("title")
        return titles.cells_at(items) if titles else [""] * len(items)

    def thumbnails(self, items: Ints) -> list[str]:
        return self.pictures.cells_at(items) if self.pictures else [""] * len(items)

    def item_vectors(self) -> dict[str, Floats]:
        """Every kind of vector that the items have, that of their text first."""
        return ({"text": self.text.items} if self.text else {}) | self.vectors

    def encoders(self) -> list[str | None]:
        """The models that made the vectors."""
        text = self.text.model if self.text else None
        return [text, self.image_model] if "image" in self.vectors else [text]

    def products(self) -> Ints | None:
        """For each item, the position of the first of its variants. None if nothing has variants.

        Variants share a `variant_of`. An item with none belongs with those that name its id.
        """
        if (name := self.attributes.column_called("variant_of")) is None:
            return None
        column = self.attributes.columns[name]
        codes, parents = column.codes.copy(), self.items.find(column.cells)
        named = np.flatnonzero((parents != MISSING) & (codes[parents] == MISSING))
        codes[parents[named]] = named
        _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
        products = np.where(codes == MISSING, np.arange(len(self)), firsts[groups])
        return products if (products != np.arange(len(self))).any() else None

    def take(self, items: Ints) -> "Catalog":
        """These items alone, renumbered in the given order, without the others' triples."""
        position = np.full(len(self), MISSING, np.int32)
        position[items] = np.arange(len(items))
        ends = self.triples[:, ::2]
        is_item = ends >= 0
        triples = self.triples.copy()
        triples[:, ::2][is_item] = position[ends[is_item]]
        lost = (is_item & (triples[:, ::2] == MISSING)).any(axis=1)
        return replace(
            self,
            items=Ids(tuple(self.items.take(items))),
            attributes=self.attributes.take(items),
            hidden=self.hidden[items],
            listed_at=self.listing_times()[items],
            triples=triples[~lost],
            text=self.text and replace(self.text, items=self.text.items[items]),
            pictures=self.pictures and self.pictures.take(items),
            vectors={name: vectors[items] for name, vectors in self.vectors.items()},
        )
