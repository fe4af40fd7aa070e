"""The edges that one layer reads, and neighbour sampling at a cost that no degree raises."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints, Mask, starts_of, take_rows
from newcomer.models.graph.schema import Links
from newcomer.numeric.edge_layout import lay_out
from newcomer.numeric.gated_mean import Edges


class Block(NamedTuple):
    """The edges of some heads. `nodes` lists the heads, then the other tails.

    Elsewhere, a node is its place in that list. The pairs are the distinct (relation, node) at one
    end of the edges, as the starts and the nodes of a ragged row for each relation.
    """

    nodes: Ints
    edges: Edges
    head_pairs: tuple[Ints, Ints]
    tail_pairs: tuple[Ints, Ints]

    @classmethod
    def of(cls, heads: Ints, links: Links, *, by_relation: bool = False) -> "Block":
        """From the `links` of the distinct `heads`. Each takes one mean, or one `by_relation`."""
        nodes, edges, head_pairs, tail_pairs = lay_out(heads.astype(np.int64), *links, by_relation)
        return cls(nodes, Edges(*edges), head_pairs, tail_pairs)

    @property
    def head_count(self) -> int:
        return len(self.edges.starts) - 1


class NeighbourSampler:
    """Links in runs, one for each mean that a node takes, and shuffled within a run.

    Node `n` has the runs `node_starts[n]:node_starts[n + 1]`.
    """

    def __init__(
        self, links: Links, size: int, rng: np.random.Generator, *, by_relation: bool = False
    ) -> None:
        runs = links.heads.astype(np.int64) << 32 | (links.relations if by_relation else 0)
        order = rng.permutation(len(runs))
        order = order[np.argsort(runs[order], kind="stable")]
        firsts = np.flatnonzero(np.diff(runs[order], prepend=-1))
        self.node_starts = starts_of(np.bincount(links.heads[order[firsts]], minlength=size))
        self.links, self.run_starts = links.take(order), np.append(firsts, len(runs))
        self.by_relation, self.rng = by_relation, rng

    def neighbours(self, heads: Ints, most: int) -> Links:
        """At most `most` links of each run, evenly spaced from a random start."""
        starts, runs = take_rows(self.node_starts, heads)
        offsets, owners = self.rng.random(len(runs), np.float32), heads.repeat(np.diff(starts))
        return Links(*_spaced(self.links, self.run_starts, runs, owners, offsets, most))

    def blocks(
        self,
        targets: Ints,
        reach: Sequence[int],
        most: int,
        keep: Callable[[Links], Mask],
        extra: Links,
    ) -> list[Block]:
        """What each layer must read for the last one to give the `targets`, built last to first.

        Each layer follows as many of the first relations as its `reach`. Sampled links are used
        where `keep` flags them. Targets that are not in the graph have their links in `extra`.
        """
        blocks: list[Block] = []
        for relations in reversed(reach):
            sampled = self.neighbours(targets[targets < len(self.node_starts) - 1], most)
            used = np.flatnonzero(keep(sampled) & (sampled.relations < relations))
            links = Links.joined([extra.before(relations), sampled.take(used)])
            blocks.insert(0, Block.of(targets, links, by_relation=self.by_relation))
            targets = blocks[0].nodes
        return blocks


@njit(cache=True, nogil=True)
def _spaced(
    links: Links, run_starts: Ints, runs: Ints, owners: Ints, offsets: Floats, most: int
) -> tuple[Ints, Ints, Ints]:
    total = 0
    for run in runs:
        total += min(run_starts[run + 1] - run_starts[run], most)
    drawn, n = np.empty((3, total), np.int32), 0
    for row, run in enumerate(runs):
        length = run_starts[run + 1] - run_starts[run]
        count = min(length, most)
        for place in range(count):
            link = run_starts[run] + int((place + offsets[row]) * (length / count))
            drawn[0, n], drawn[1, n], drawn[2, n] = owners[row], links[1][link], links[2][link]
            n += 1
    return drawn[0], drawn[1], drawn[2]
