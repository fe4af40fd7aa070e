"""People's likes in the forms that the signals read, worked out once for all of them."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats
from newcomer.core.profiles import Profiles
from newcomer.numeric.row_sums import Weights, row_sums

# In each memory, a like counts by this much less for each later one, until it is forgotten.
_DECAYS = {"whole": 1.0, "recent": 0.8, "last": 0.35}
_FORGOTTEN = 0.05
MEMORIES = tuple(_DECAYS)


@dataclass(frozen=True)
class Evidence:
    """`said` collects the signals' values, so that a later one can build on an earlier one."""

    profiles: Profiles
    item_count: int
    said: dict[str, Floats] = field(default_factory=dict)
    _weights: dict[tuple[int, int], Weights] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.profiles)

    def recall(self, table: Floats | sparse.csr_array, memories: int = 2) -> Floats:
        """For the first so many memories: people × the weighted sum of their likes' rows.

        An item past the table's end adds nothing.
        """
        key, likes = (memories, table.shape[0]), self.profiles.likes
        if key not in self._weights:
            self._weights[key] = memory_weights(likes, *key)
        return row_sums(self._weights[key], table).reshape(memories, len(self), table.shape[1])


def named(name: str, values: Floats) -> dict[str, Floats]:
    """What came of `recall`, by memory."""
    return {f"{name} {memory}": each for memory, each in zip(MEMORIES, values, strict=False)}


def memory_weights(likes: Profiles, memories: int, item_count: float = np.inf) -> Weights:
    """A sum for each memory and person, in that order."""
    people = likes.people
    ages = likes.starts[people + 1] - np.arange(len(people)) - 1
    weights = np.power.outer([*_DECAYS.values()][:memories], ages).astype(np.float32)
    kinds, events = np.nonzero((weights > _FORGOTTEN) & (likes.items < item_count))
    sums = kinds * len(likes) + people[events]
    return Weights(memories * len(likes), sums, likes.items[events], weights[kinds, events])
