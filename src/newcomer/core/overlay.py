"""A large table of vectors that takes small changes without being copied."""

from dataclasses import dataclass, field

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.stored import Stored

_FEW_QUERIES = 200


@dataclass(frozen=True, eq=False)
class Overlay(Stored):
    """The rows of `base`, but for those at the ascending `positions`, which may pass its end."""

    base: Floats
    positions: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    rows: Floats = field(default_factory=lambda: np.zeros(0, np.float32))

    def __len__(self) -> int:
        return max(len(self.base), int(self.positions[-1]) + 1 if len(self.positions) else 0)

    def __getitem__(self, wanted: Ints) -> Floats:
        if not len(self.positions):
            return self.base[wanted]
        changed, places = self._locate(wanted)
        rows = np.empty((len(wanted), *self.base.shape[1:]), self.base.dtype)
        rows[~changed], rows[changed] = self.base[wanted[~changed]], self.rows[places]
        return rows

    def gathered(self, wanted: Ints) -> Floats:
        """`self[wanted]`, for positions of any shape."""
        return self[wanted.ravel()].reshape(*wanted.shape, *self.base.shape[1:])

    def with_rows(self, positions: Ints, rows: Floats) -> "Overlay":
        rows = np.concatenate([rows, self.rows.reshape(len(self.positions), *self.base.shape[1:])])
        merged, newest = np.unique(np.concatenate([positions, self.positions]), return_index=True)
        return Overlay(self.base, merged, rows[newest].astype(self.base.dtype))

    def dot(self, queries: Floats, wanted: Ints) -> Floats:
        """`queries @ self[wanted].T`. For most rows and few queries, it gathers the products."""
        if 2 * len(wanted) <= len(self.base) or not len(self.base) or len(queries) > _FEW_QUERIES:
            return queries @ self[wanted].T
        products: Floats = (queries @ self.base.T).take(wanted, axis=1, mode="clip")
        if len(self.positions):
            changed, places = self._locate(wanted)
            products[:, changed] = queries @ self.rows[places].T
        return products

    def _locate(self, wanted: Ints) -> tuple[Mask, Ints]:
        places = np.searchsorted(self.positions, wanted)
        changed = self.positions.take(places, mode="clip") == wanted
        return changed, places[changed]
