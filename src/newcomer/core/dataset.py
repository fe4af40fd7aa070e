"""Everything that a model is fitted on."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog, Ids
from newcomer.core.profiles import Profiles
from newcomer.core.receipts import Receipts
from newcomer.core.scale import Scale
from newcomer.core.stored import Stored

# Starts the id of a session that has no user, which keeps it apart from every user's id.
GUEST = "\0"
_EVENTS_AT_ONCE = 4_000_000


def digest(name: str) -> bytes:
    """Stands for an id in an index, and for one that must not be kept."""
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=16).digest()


@dataclass(frozen=True)
class Tombstone(Stored):
    """Marks a person who was forgotten, or merged `into` another, at a `step` of a service's store.

    `subject` is the digest of their id. It covers their attributes, and their events up to the
    time `until`. `into` is who has that history by now, or None if nobody has.
    """

    subject: str
    step: int
    until: float
    into: str | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.subject, self.step


@dataclass(frozen=True, eq=False)
class Dataset(Stored):
    """A catalog, the training profiles, and the user ids that go with them.

    `scale` is None without ratings. `receipts` and `tombstones` keep rows that are added again
    from counting twice, or bringing back someone who was forgotten. `reading` has the flags that
    the fit's sources were read with, as plain values. Items from position `fitted_items` on were
    added after the fit.
    """

    catalog: Catalog = field(default_factory=Catalog)
    profiles: Profiles = field(default_factory=lambda: Profiles.liking([]))
    users: Ids = field(default_factory=Ids)
    scale: Scale | None = None
    receipts: Receipts = field(default_factory=Receipts)
    tombstones: tuple[Tombstone, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)
    fitted_items: int | None = None

    def named_users(self) -> Ints:
        """Everyone but the guests, unless there are only guests."""
        named = np.flatnonzero([not user.startswith(GUEST) for user in self.users])
        return named if len(named) else np.arange(len(self.users))

    def find_users(self, names: Iterable[str]) -> Ints:
        """Each one's position, or `MISSING`. In data with no users, sessions go by their ids."""
        if self._only_guests:
            names = (GUEST + name.removeprefix(GUEST) for name in names)
        return self.users.find(names)

    def like_counts(self) -> Ints:
        """How many people like each item."""
        profiles, counts = self.profiles, np.zeros(len(self.catalog), np.int64)
        cuts = profiles.starts.searchsorted(np.arange(0, len(profiles.items), _EVENTS_AT_ONCE))
        for first, end in pairwise([*cuts.tolist(), len(profiles)]):
            some = profiles if len(cuts) == 1 else profiles.between(first, end)
            counts += np.bincount(some.likes.items, minlength=len(counts))
        return counts

    def take_users(self, users: Ints) -> "Dataset":
        ids = Ids(tuple(self.users.take(users)))
        return replace(self, profiles=self.profiles.take(users), users=ids)

    @cached_property
    def _only_guests(self) -> bool:
        return all(user.startswith(GUEST) for user in self.users)
