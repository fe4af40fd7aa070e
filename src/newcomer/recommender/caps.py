"""At most so many items of a list from any one category."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints, rows_of, take_rows
from newcomer.core.errors import InputError, concerning
from newcomer.recommender.facets import Facet, Facets

# A count, not a time, so that the same call always gives the same list.
_BRANCHES_TO_SEARCH = 200


@dataclass(frozen=True, eq=False)
class Cap:
    facet: Facet
    most: int


@concerning("at_most")
def caps_of(facets: Facets, at_most: Mapping[str, int]) -> tuple[Cap, ...]:
    if not isinstance(at_most, Mapping):
        cure = "Give columns and their limits, as in at_most={'genre': 2}."
        raise InputError(f"at_most cannot be {at_most!r}", cure)
    for name, most in at_most.items():
        if not isinstance(most, Integral) or most < 1:
            cause = f"a list cannot be held to {most!r} items for each {name}"
            raise InputError(cause, "Give a whole number from 1.")
    return tuple(Cap(facets[str(name)], int(most)) for name, most in at_most.items())


@dataclass(frozen=True, eq=False)
class Claims:
    """Item `owners[n]` of a pool takes up one of the `room[values[n]]` places of a value."""

    size: int
    owners: Ints
    values: Ints
    room: Ints

    @classmethod
    def of(cls, caps: tuple[Cap, ...], pool: Ints) -> "Claims":
        owners = values = room = np.zeros(0, np.int64)
        for cap in caps:
            starts, uses = take_rows(cap.facet.starts, pool)
            held, codes = np.unique(cap.facet.codes[uses], return_inverse=True)
            owners = np.append(owners, rows_of(starts))
            values = np.append(values, codes + len(room))
            room = np.append(room, np.full(len(held), min(cap.most, len(pool))))
        return cls(len(pool), owners, values, room)

    @property
    def overlap(self) -> bool:
        """Can one item shut out two? If not, taking the best that fits gives the longest list."""
        return bool(np.bincount(self.owners).max(initial=0) > 1)

    def shut_out(self, taken: Flags) -> Ints:
        """The items that have a value with no room left."""
        used = np.bincount(self.values[taken[self.owners]], minlength=len(self.room))
        full: Ints = self.owners[(used >= self.room)[self.values]]
        return full

    def fullest(self, merits: Floats, k: int) -> Flags:
        """As many items as fit, up to `k`, and of such sets the one with most merit (0 to 1)."""
        from scipy import sparse
        from scipy.optimize import LinearConstraint, milp

        contenders = self._contenders(merits, k)
        ones = np.ones(len(self.owners))
        claims = sparse.csc_array((ones, (self.values, self.owners)), (len(self.room), self.size))
        found = milp(
            -(k + merits[contenders]),
            integrality=1,
            bounds=(0, 1),
            constraints=[
                LinearConstraint(claims[:, contenders], ub=self.room),
                LinearConstraint(np.ones(len(contenders)), ub=k),
            ],
            options={"node_limit": _BRANCHES_TO_SEARCH},
        )
        chosen = np.zeros(self.size, bool)
        if found.x is not None:
            chosen[contenders] = found.x > 0.5
        return chosen

    def _contenders(self, merits: Floats, k: int) -> Ints:
        """Of items with the same values, no more than could ever be in one list."""
        values: list[list[int]] = [[] for _ in range(self.size)]
        for owner, value in zip(self.owners.tolist(), self.values.tolist(), strict=True):
            values[owner].append(value)
        alike: dict[frozenset[int], list[int]] = {}
        for item in np.argsort(-merits, kind="stable").tolist():
            alike.setdefault(frozenset(values[item]), []).append(item)
        kept = [items[: self.room[list(held)].min(initial=k)] for held, items in alike.items()]
        return np.concatenate(kept)
