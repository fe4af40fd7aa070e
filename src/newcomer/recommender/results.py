"""What a recommender answers with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.ids import MISSING, Ids

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, slots=True)
class Result:
    """An item in a list. Scores give the order, and mean nothing across lists or models."""

    item: str
    score: float
    title: str


@dataclass(frozen=True, slots=True)
class Prospect:
    """A person in an audience, who rates the item `score` standard deviations above their usual."""

    user: str
    score: float


class Ranking(list[Result]):
    """Results, best first. It is not `personal` if a stranger would get the same scores."""

    def __init__(self, results: Sequence[Result], *, personal: bool) -> None:
        super().__init__(results)
        self.personal = personal


class Lists(NamedTuple):
    """A row of item positions and scores for each list, padded as `top_k` pads."""

    items: Ints
    scores: Floats
    personal: Flags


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
        items, scores, personal = self._lists
        results = [
            Result(self._catalog.items[item], score, self._catalog.title(item))
            for item, score in zip(items[row].tolist(), scores[row].tolist(), strict=True)
            if item != MISSING
        ]
        return Ranking(results, personal=bool(personal[row]))

    def __repr__(self) -> str:
        return f"<Rankings: {len(self):,} lists, by {self._column}>"

    @property
    def table(self) -> "pl.DataFrame":
        """A Polars frame: `user` or `source`, `item`, `rank` from 1, `score` and `personal`."""
        import polars as pl

        items, scores, personal = self._lists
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
        return pl.DataFrame(columns)
