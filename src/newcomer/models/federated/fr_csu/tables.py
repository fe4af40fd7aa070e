"""The item tables that a cold client downloads."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.overlay import Overlay
from newcomer.core.stored import Stored


@dataclass(frozen=True, eq=False)
class Tables(Stored):
    """`items` is V. `history` says what liking an item adds to u, and may have no columns."""

    items: Overlay
    history: Overlay

    @classmethod
    def of(cls, items: Floats, history: Floats | None = None) -> "Tables":
        return cls(Overlay(items), Overlay(items[:, :0] if history is None else history))

    @property
    def width(self) -> int:
        return int(self.items.base.shape[1])

    def rows(self, items: Ints) -> Floats:
        return self.items.gathered(items)

    def history_rows(self, items: Ints) -> Floats:
        return self.history.gathered(items)

    def joined(self) -> Floats:
        return np.hstack([self.items.base, self.history.base])

    def with_rows(self, items: Ints, joined: Floats) -> "Tables":
        return Tables(
            self.items.with_rows(items, joined[:, : self.width]),
            self.history.with_rows(items, joined[:, self.width :]),
        )
