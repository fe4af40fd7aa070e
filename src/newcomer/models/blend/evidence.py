"""People's likes in the forms that the signals read, worked out once for all of them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats
from newcomer.core.profiles import Profiles
from newcomer.models.blend.columns import Columns
from newcomer.numeric.row_sums import Weights, row_sums

# In each memory, a like counts by this much less for each later one, until it is forgotten.
_DECAYS = np.array([[1.0], [0.8], [0.35]], np.float32)
_FORGOTTEN = 0.05
MEMORIES = ("whole", "recent", "last")


@dataclass(frozen=True)
class Evidence:
    """`said` collects the signals' values, and `voters` their tables, for a later one to use."""

    profiles: Profiles
    columns: Columns
    said: dict[str, Floats] = field(default_factory=dict)
    voters: dict[str, Floats | sparse.csr_array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.profiles)

    def recall(self, table: Floats | sparse.csr_array, memories: int = 2) -> Floats:
        """For the first so many memories: people × the weighted sum of their likes' rows.

        An item past the table's end adds nothing.
        """
        sums = row_sums(self.weights[memories], table)
        return sums.reshape(memories, len(self), table.shape[1])

    def votes(self, table: Floats | sparse.csr_array, memories: int = 2) -> Floats:
        """As `recall`, from a table of items × items, and for the `columns`."""
        sums = self.columns.sums(self.weights[memories], table)
        return sums.reshape(memories, len(self), sums.shape[1])

    @cached_property
    def weights(self) -> list[Weights]:
        """By the number of memories."""
        _, sums, rows, values = memory_weights(self.profiles.likes)
        counts = len(self) * np.arange(len(MEMORIES) + 1)
        ends = zip(counts.tolist(), sums.searchsorted(counts), strict=True)
        return [Weights(count, sums[:end], rows[:end], values[:end]) for count, end in ends]


def named(name: str, values: Floats) -> dict[str, Floats]:
    """What came of `recall`, by memory."""
    return {f"{name} {memory}": each for memory, each in zip(MEMORIES, values, strict=False)}


def memory_weights(likes: Profiles) -> Weights:
    """A sum for each memory and person, in that order."""
    people = likes.people
    weights = _DECAYS ** likes.ages.astype(np.float32)
    kinds, events = np.nonzero(weights > _FORGOTTEN)
    sums, items = kinds * len(likes) + people[events], likes.items[events].astype(np.int64)
    return Weights(len(MEMORIES) * len(likes), sums, items, weights[kinds, events])
