"""Names and their positions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.stored import Stored

MISSING = -1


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
