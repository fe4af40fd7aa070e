"""Hashes of the events that a data set has counted, so that none counts twice."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from newcomer.core.arrays import Floats, Mask, isin_sorted
from newcomer.core.stored import Stored

Hashes: TypeAlias = NDArray[np.uint64]


def _no_hashes() -> Hashes:
    return np.zeros(0, np.uint64)


@dataclass(frozen=True, eq=False)
class Receipts(Stored):
    """For each event that had an `id`: its key, whose it now is, and its time.

    A key is `mixed` from the id, the person and the item, as they were sent. `tables` has a hash
    for each table of events without ids. `bare_ids` are from files that kept the ids alone.
    """

    keys: Hashes = field(default_factory=_no_hashes)
    owners: Hashes = field(default_factory=_no_hashes)
    times: Floats = field(default_factory=lambda: np.zeros(0))
    tables: Hashes = field(default_factory=_no_hashes)
    bare_ids: Hashes = field(default_factory=_no_hashes)

    def has(self, keys: Hashes) -> Mask:
        return isin_sorted(keys, self._sorted_keys) if len(self.keys) else np.zeros(len(keys), bool)

    def extended(self, keys: Hashes, owners: Hashes, times: Floats) -> "Receipts":
        return replace(
            self,
            keys=np.append(self.keys, keys),
            owners=np.append(self.owners, owners),
            times=np.append(self.times, times),
        )

    def where(self, kept: Mask) -> "Receipts":
        return replace(self, keys=self.keys[kept], owners=self.owners[kept], times=self.times[kept])

    @cached_property
    def _sorted_keys(self) -> Hashes:
        return np.sort(self.keys)


def hashed(names: Iterable[str]) -> Hashes:
    encoded = (name.encode(errors="surrogatepass") for name in names)
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64)


def mixed(*columns: Hashes) -> Hashes:
    """One hash for each row. The constants are those of SplitMix64, and part of the file format."""
    mix = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mix += column
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mix ^= mix >> np.uint64(shift)
            mix *= np.uint64(factor)
    return mix
