"""The part of a graph that one layer reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.graph.links import Links
from newcomer.numeric.gated_mean import Edges
from newcomer.numeric.grouping import group, number_pairs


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
        places = np.zeros(max(heads.max(initial=0), links.tails.max(initial=0)) + 1, np.int32)
        places[links.tails] = 1
        places[heads] = 0
        nodes = np.concatenate([heads, np.flatnonzero(places)])
        places[nodes] = np.arange(len(nodes))
        starts, order = group(places[links.heads], len(heads))
        links = links.take(order)
        own, other = places[links.heads], places[links.tails]

        relations = group(links.relations, int(links.relations.max(initial=0)) + 1)
        *head_pairs, a_rows = number_pairs(*relations, own, len(nodes))
        *tail_pairs, b_rows = number_pairs(*relations, other, len(nodes))
        edges = Edges(starts, own, other, _shares(a_rows if by_relation else own), a_rows, b_rows)
        return cls(nodes, edges, Pairs(*head_pairs), Pairs(*tail_pairs))

    @property
    def head_count(self) -> int:
        return len(self.edges.starts) - 1


def _shares(means: Ints) -> Floats:
    """One over the number of edges in each edge's mean."""
    shares: Floats = (1 / np.bincount(means).clip(1)).astype(np.float32)
    return shares[means]
