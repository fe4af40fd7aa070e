"""What a recommender answers with."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.ids import MISSING, Ids

if TYPE_CHECKING:
    import polars as pl


ReasonKind = Literal[
    "liked", "shared", "attribute", "interest", "wish", "history", "popular", "new", "none"
]


@dataclass(frozen=True, slots=True)
class Reason:
    """Why an item is in a list.

    `evidence` is the liked items' ids, the person's columns, or the interest or wish as given.
    `link` is what is shared: a column and its value, or a relation and its entity.
    """

    kind: ReasonKind
    evidence: tuple[str, ...]
    text: str
    link: tuple[str, str] | None = None


@dataclass(frozen=True, slots=True)
class Result:
    """An item in a list. A score means nothing across people or models."""

    item: str
    score: float
    title: str
    reasons: tuple[Reason, ...] = ()

    @property
    def reason(self) -> str:
        """The reasons as one text, which is empty unless they were asked for."""
        return _as_text(self.reasons)


@dataclass(frozen=True, slots=True)
class Question:
    """An item to ask someone about."""

    item: str
    title: str


@dataclass(frozen=True, slots=True)
class Prospect:
    """A person in an audience, who rates the item `score` standard deviations above their usual."""

    user: str
    score: float


class Ranking(list[Result]):
    """Results, best first. It is not `personal` if a stranger would get the same scores."""

    def __init__(self, results: Iterable[Result], *, personal: bool) -> None:
        super().__init__(results)
        self.personal = personal


class Lists(NamedTuple):
    """A row of item positions and scores for each list, padded as `top_k` pads."""

    items: Ints
    scores: Floats
    personal: Flags
    reasons: list[list[tuple[Reason, ...]]] | None = None

    def ranking(self, row: int, catalog: Catalog) -> Ranking:
        items = self.items[row][self.items[row] != MISSING]
        reasons = repeat(()) if self.reasons is None else self.reasons[row]
        ids, scores = catalog.items.take(items), self.scores[row].tolist()
        results = map(Result, ids, scores, catalog.titles(items), reasons)
        return Ranking(results, personal=bool(self.personal[row]))


class Rankings(Mapping[str, Ranking]):
    """A ranking for each of many people, or of many items, by id."""

    def __init__(self, column: str, ids: Ids, lists: Lists, catalog: Catalog) -> None:
        self._column, self._ids, self._lists, self._catalog = column, ids, lists, catalog

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __getitem__(self, key: str) -> Ranking:
        (row,) = self._ids.find([key])
        if row == MISSING:
            raise KeyError(key)
        return self._lists.ranking(row, self._catalog)

    def __repr__(self) -> str:
        return f"<Rankings: {len(self):,} lists, by {self._column}>"

    @property
    def table(self) -> "pl.DataFrame":
        """A Polars frame: `user` or `source`, `item`, `rank` from 1, `score` and `personal`.

        Lists that were explained have `reason` too.
        """
        import polars as pl

        items, scores, personal, reasons = self._lists
        rows, places = np.nonzero(items != MISSING)
        columns = {
            self._column: pl.Series(self._ids.names, dtype=pl.String).gather(rows),
            "item": pl.Series(self._catalog.items.names, dtype=pl.String).gather(
                items[rows, places]
            ),
            "rank": places + 1,
            "score": scores[rows, places],
            "personal": personal[rows],
        }
        if reasons is not None:
            columns["reason"] = pl.Series(
                [_as_text(why) for row in reasons for why in row], dtype=pl.String
            )
        return pl.DataFrame(columns)


def _as_text(reasons: tuple[Reason, ...]) -> str:
    return " ".join(reason.text for reason in reasons)
