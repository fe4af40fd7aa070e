"""What a recommender answers with."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Catalog, number_in

if TYPE_CHECKING:
    import polars as pl

ReasonKind = Literal[
    "liked",
    "disliked",
    "shared",
    "attribute",
    "interest",
    "wish",
    "history",
    "again",
    "promoted",
    "trending",
    "popular",
    "new",
    "none",
]
Cell: TypeAlias = str | int | float | None
# Of a whole number that fits a frame's column.
_MOST_DIGITS = 19


@dataclass(frozen=True, slots=True)
class Reason:
    """Why an item is in a list.

    `evidence` is the items' ids, the person's columns, or the interest or wish as given.
    `link` is what is shared: a column and its value, or a relation and its entity.
    """

    kind: ReasonKind
    evidence: tuple[str, ...]
    text: str
    link: tuple[str, str] | None = None


# A frozen one takes three times as long to make.
@dataclass(unsafe_hash=True, slots=True)
class ScoredItem:
    """An item in a list. A score means nothing across people or models."""

    item: str
    score: float
    title: str
    reasons: tuple[Reason, ...] = ()
    columns: Mapping[str, Cell] = field(default_factory=dict, hash=False)

    @property
    def reason(self) -> str:
        """The reasons as one text, which is empty unless they were asked for."""
        return " ".join(reason.text for reason in self.reasons)


@dataclass(frozen=True, slots=True)
class ScoredUser:
    """A person in an audience, who rates the item `score` standard deviations above their usual."""

    user: str
    score: float


@dataclass(frozen=True, slots=True)
class Question:
    item: str
    title: str


class Ranking(list[ScoredItem]):
    """Results, best first. It is not `personal` if a stranger would get the same scores.

    `columns` are the names of those that each result has.
    """

    def __init__(
        self, results: Iterable[ScoredItem], *, personal: bool, columns: Sequence[str] = ()
    ) -> None:
        super().__init__(results)
        self.personal, self.columns = personal, columns


class ListBatch(NamedTuple):
    """A row of item positions and scores for each list, padded as `top_k` pads."""

    items: Ints
    scores: Floats
    personal: Mask
    reasons: list[list[tuple[Reason, ...]]] | None = None

    def ranking(self, row: int, catalog: Catalog, columns: Sequence[str] = ()) -> Ranking:
        items = self.items[row]
        items = items[items != MISSING]
        reasons = repeat(()) if self.reasons is None else self.reasons[row]
        cells: Iterable[Mapping[str, Cell]] = iter(dict, None)
        if columns:
            values = zip(*(_cells(catalog, name, items) for name in columns), strict=True)
            cells = (dict(zip(columns, each, strict=True)) for each in values)
        ids, scores = catalog.items.take(items), self.scores[row].tolist()
        results = map(ScoredItem, ids, scores, catalog.titles(items), reasons, cells)
        return Ranking(results, personal=bool(self.personal[row]), columns=columns)


class Rankings(Mapping[str, Ranking]):
    """A ranking for each of many people, or of many items, by id."""

    def __init__(
        self,
        column: str,
        ids: list[str],
        lists: ListBatch,
        catalog: Catalog,
        columns: Sequence[str],
    ) -> None:
        self._column, self._ids, self._lists, self._catalog = column, ids, lists, catalog
        self._item_columns = columns
        self._rows = dict(zip(ids, range(len(ids)), strict=True))

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __getitem__(self, key: str) -> Ranking:
        return self._lists.ranking(self._rows[key], self._catalog, self._item_columns)

    def __repr__(self) -> str:
        return f"<Rankings: {len(self):,} lists, by {self._column}>"

    @property
    def table(self) -> "pl.DataFrame":
        """`user` or `source`, `item`, `rank` from 1, `score` and `personal`.

        Then any `reason`, `title`, and any `columns`, with `item_` before a name that is taken.
        """
        import polars as pl

        items, scores, personal, reasons = self._lists
        rows, places = np.nonzero(items != MISSING)
        names = pl.Series(self._catalog.items.names, dtype=pl.String)
        columns = {
            self._column: pl.Series(self._ids, dtype=pl.String).gather(rows),
            "item": names.gather(items[rows, places]),
            "rank": places + 1,
            "score": scores[rows, places],
            "personal": personal[rows],
        }
        if reasons is not None:
            texts = [" ".join(reason.text for reason in why) for row in reasons for why in row]
            columns["reason"] = pl.Series(texts, dtype=pl.String)
        listed, inverse = np.unique(items[rows, places], return_inverse=True)
        titles = [title or None for title in self._catalog.titles(listed)]
        columns["title"] = pl.Series(titles, dtype=pl.String).gather(inverse)
        for name in (name for name in self._item_columns if name != "title"):
            cells = pl.Series(_cells(self._catalog, name, listed), strict=False)
            columns[f"item_{name}" if name in columns else name] = cells.gather(inverse)
        return pl.DataFrame(columns)


def _cells(catalog: Catalog, name: str, items: Ints) -> list[Cell]:
    """As they were written, but for numbers. An empty cell is None."""
    column = catalog.attributes.columns[catalog.attributes.column_called(name) or name]
    cells = column.cells_at(items)
    return [*map(_number, cells)] if column.kind == "number" else [cell or None for cell in cells]


def _number(cell: str) -> Cell:
    if math.isnan(number := number_in(cell)):
        return None
    return int(cell) if cell.isdecimal() and len(cell) < _MOST_DIGITS else number
