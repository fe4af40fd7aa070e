"""The part of a graph that one layer reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.graph.links import Links
from newcomer.numeric.edge_layout import lay_out
from newcomer.numeric.gated_mean import Edges


class Pairs(NamedTuple):
    """The distinct (relation, node) at one end of the edges, as a ragged row for each relation."""

    starts: Ints
    nodes: Ints


@dataclass(frozen=True, eq=False)
class Block:
    """The edges of some heads. `nodes` lists the heads, then the other tails.

    In `edges` and the pairs, a node is its place in that list.
    """

    nodes: Ints
    edges: Edges
    head_pairs: Pairs
    tail_pairs: Pairs

    @classmethod
    def of(cls, heads: Ints, links: Links, *, by_relation: bool) -> "Block":
        """From the `links` of the distinct `heads`. Each takes one mean, or one `by_relation`."""
        nodes, edges, head_pairs, tail_pairs = lay_out(heads.astype(np.int64), *links, by_relation)
        return cls(nodes, Edges(*edges), Pairs(*head_pairs), Pairs(*tail_pairs))

    @property
    def head_count(self) -> int:
        return len(self.edges.starts) - 1
