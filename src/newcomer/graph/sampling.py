"""Neighbour sampling, at a cost that does not grow with a node's degree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Flags, Ints, places_in_row, starts_of, take_rows
from newcomer.graph.blocks import Block
from newcomer.graph.links import Links


@dataclass(frozen=True, eq=False)
class Sampler:
    """Links in runs, one for each mean that a node takes, and shuffled within a run.

    Node `n` has the runs `node_starts[n]:node_starts[n + 1]`.
    """

    links: Links
    run_starts: Ints
    node_starts: Ints
    by_relation: bool
    rng: np.random.Generator

    @classmethod
    def of(
        cls, links: Links, size: int, rng: np.random.Generator, *, by_relation: bool
    ) -> "Sampler":
        runs = links.heads.astype(np.int64) << 32 | (links.relations if by_relation else 0)
        order = rng.permutation(len(runs))
        order = order[np.argsort(runs[order], kind="stable")]
        firsts = np.flatnonzero(np.diff(runs[order], prepend=-1))
        node_starts = starts_of(np.bincount(links.heads[order[firsts]], minlength=size))
        return cls(links.take(order), np.append(firsts, len(runs)), node_starts, by_relation, rng)

    def neighbours(self, heads: Ints, most: int) -> Links:
        """At most `most` links of each run, evenly spaced from a random start."""
        _, runs = take_rows(self.node_starts, heads)
        firsts = self.run_starts[runs]
        lengths = self.run_starts[runs + 1] - firsts
        counts = np.minimum(lengths, most)
        strides = np.repeat(lengths / counts, counts)
        offsets = np.repeat(self.rng.random(len(runs), np.float32), counts)
        places = ((places_in_row(starts_of(counts)) + offsets) * strides).astype(np.int64)
        return self.links.take(np.repeat(firsts, counts) + places)

    def blocks(
        self,
        targets: Ints,
        reach: Sequence[int],
        most: int,
        keep: Callable[[Links], Flags],
        visits: Links,
    ) -> list[Block]:
        """What each layer must read for the last one to give the `targets`, built last to first.

        Each layer follows as many of the first relations as its `reach`. Sampled links are used
        where `keep` flags them. Targets that are not in the graph have their links in `visits`.
        """
        blocks: list[Block] = []
        for relations in reversed(reach):
            sampled = self.neighbours(targets[targets < len(self.node_starts) - 1], most)
            links = Links.joined([visits, sampled.take(keep(sampled))])
            blocks.insert(
                0, Block.of(targets, links.before(relations), by_relation=self.by_relation)
            )
            targets = blocks[0].nodes
        return blocks
