"""What a recommender answers with."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Catalog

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
class ScoredItem:
    """An item in a list. A score means nothing across people or models."""

    item: str
    score: float
    title: str
    reasons: tuple[Reason, ...] = ()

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
    """Results, best first. It is not `personal` if a stranger would get the same scores."""

    def __init__(self, results: Iterable[ScoredItem], *, personal: bool) -> None:
        super().__init__(results)
        self.personal = personal


class ListBatch(NamedTuple):
    """A row of item positions and scores for each list, padded as `top_k` pads."""

    items: Ints
    scores: Floats
    personal: Mask
    reasons: list[list[tuple[Reason, ...]]] | None = None

    @classmethod
    def joined(cls, parts: list["ListBatch"]) -> "ListBatch":
        if len(parts) == 1:
            return parts[0]
        items, scores, personal, _ = zip(*parts, strict=True)
        return cls(np.concatenate(items), np.concatenate(scores), np.concatenate(personal))

    def ranking(self, row: int, catalog: Catalog) -> Ranking:
        items = self.items[row]
        items = items[items != MISSING]
        reasons = repeat(()) if self.reasons is None else self.reasons[row]
        ids, scores = catalog.items.take(items), self.scores[row].tolist()
        results = map(ScoredItem, ids, scores, catalog.titles(items), reasons)
        return Ranking(results, personal=bool(self.personal[row]))


class Rankings(Mapping[str, Ranking]):
    """A ranking for each of many people, or of many items, by id."""

    def __init__(self, column: str, ids: list[str], lists: ListBatch, catalog: Catalog) -> None:
        self._column, self._ids, self._lists, self._catalog = column, ids, lists, catalog
        self._rows = dict(zip(ids, range(len(ids)), strict=True))

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __getitem__(self, key: str) -> Ranking:
        return self._lists.ranking(self._rows[key], self._catalog)

    def __repr__(self) -> str:
        return f"<Rankings: {len(self):,} lists, by {self._column}>"

    @property
    def table(self) -> "pl.DataFrame":
        """`user` or `source`, `item`, `rank` from 1, `score`, `personal`, and any `reason`."""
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
        return pl.DataFrame(columns)
