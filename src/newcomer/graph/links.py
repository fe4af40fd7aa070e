"""Edges as three columns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Flags, Ints


class Links(NamedTuple):
    """Edges (head, relation, tail) between numbered nodes. A head hears from its tails.

    Relations come in pairs: an even number, and the next one for its inverse.
    """

    heads: Ints
    relations: Ints
    tails: Ints

    @classmethod
    def of(cls, heads: Ints, relations: Ints | int, tails: Ints) -> "Links":
        columns = np.empty((3, np.broadcast(heads, relations, tails).size), np.int32)
        columns[0], columns[1], columns[2] = heads, relations, tails
        return cls(columns[0], columns[1], columns[2])

    @classmethod
    def joined(cls, parts: Iterable["Links"]) -> "Links":
        nothing = cls(*np.zeros((3, 0), np.int32))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, chosen: Ints | Flags) -> "Links":
        return Links(*(column[chosen] for column in self))

    def before(self, relation: int) -> "Links":
        earlier = self.relations < relation
        return self if np.count_nonzero(earlier) == len(earlier) else self.take(earlier)

    def inverse(self) -> "Links":
        return Links(self.tails, self.relations ^ 1, self.heads)

    def degrees(self, nodes: Ints, relation_count: int) -> Ints:
        """The ascending `nodes` × relations: how many edges each heads. They include every head."""
        cells = nodes.searchsorted(self.heads) * relation_count + self.relations
        counts = np.bincount(cells, minlength=len(nodes) * relation_count)
        return counts.astype(np.int32).reshape(-1, relation_count)
