"""Scorers that know an item only by who met it in training, and so cannot place a new one."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# Below any real score. A constant, so that it depends on no other candidate.
LAST = -1e6


@dataclass(frozen=True, eq=False)
class Placed(Stored):
    """The items that a model has parameters for, and the share of people who met each.

    `columns` gives each item's number among them, or `MISSING`. Its last entry is `MISSING` too,
    and stands for every item that came later.
    """

    columns: Ints
    shares: Floats

    @classmethod
    def of(cls, events: Profiles, most: int | None = None) -> "Placed":
        """The items in the distinct `events`, or the `most` common of them."""
        counts = np.bincount(events.items)
        items = np.sort(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most])
        columns = np.full(len(counts) + 1, MISSING, np.int32)
        columns[items] = np.arange(len(items))
        return cls(columns, (counts[items] / max(len(events), 1)).astype(np.float32))

    def __len__(self) -> int:
        return len(self.shares)

    def find(self, items: Ints) -> Ints:
        return self.columns.take(items, mode="clip")

    def renumbered(self, events: Profiles) -> Profiles:
        """The events with placed items alone, each item replaced by its column."""
        columns = self.find(events.items)
        return events.with_items(columns).where(columns != MISSING)

    def matrix(self, events: Profiles) -> "csr_matrix":
        """People × columns, in the type that implicit asks for."""
        from scipy.sparse import csr_matrix

        return csr_matrix(self.renumbered(events).matrix(len(self)))


@dataclass(frozen=True, eq=False)
class ClosedScorer(Scorer):
    """An item that is not placed is ranked last, and ignored in histories.

    Someone with no other like is a stranger, and gets the most liked items.
    """

    placed: Placed

    @abstractmethod
    def for_fans(self, likes: Profiles, columns: Ints) -> Floats:
        """People × columns, from likes that are `renumbered`."""

    def for_strangers(self, people: Profiles, columns: Ints) -> Floats:
        return self.placed.shares[columns]

    def alike(self, sources: Ints, columns: Ints) -> Floats:
        """`similar`, between columns."""
        return self.for_fans(Profiles.liking(sources[:, np.newaxis]), columns)

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        likes, columns = self.placed.renumbered(profiles.likes), self.placed.find(items)
        unplaced = (columns == MISSING).nonzero()[0]
        columns[unplaced] = 0
        scores = self.for_fans(likes, columns)
        if len(strangers := (likes.lengths == 0).nonzero()[0]):
            scores[strangers] = self.for_strangers(profiles.take(strangers), columns)
        scores[:, unplaced] = LAST
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        rows, columns = self.placed.find(sources), self.placed.find(items)
        scores = np.full((len(rows), len(columns)), LAST, np.float32)
        known = np.ix_(rows != MISSING, columns != MISSING)
        scores[known] = self.alike(rows[rows != MISSING], columns[columns != MISSING])
        return scores
