"""An item's neighbours: where random walks from it, through the people who like it, end most."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Ints, places_in_row, rows_of
from newcomer.core.dataset import Dataset
from newcomer.core.stored import Stored
from newcomer.graph.blocks import Block
from newcomer.graph.links import Links
from newcomer.training.ranking import blocks


@dataclass(frozen=True)
class Walks(Stored):
    """`count` walks from each item, of which the `kept` most common ends are its neighbours."""

    count: int
    kept: int
    seed: int

    def neighbours(self, dataset: Dataset, items: Ints) -> sparse.csr_array:
        """`items` × all items: each neighbour's share of the visits to the neighbours."""
        rng, size = np.random.default_rng(self.seed), len(dataset.catalog)
        likes = dataset.profiles.likes.matrix(size)
        fans = likes.T.tocsr()
        liked = np.diff(fans.indptr)[items] > 0
        parts = [sparse.csr_array((0, size), dtype=np.float32)]
        for rows in blocks(len(items), self.count):
            origins = np.repeat(np.flatnonzero(liked[rows]), self.count)
            starts = items[rows][origins]
            ends = step(likes, step(fans, starts, rng), rng)
            cells, visits = np.unique((origins * size + ends)[ends != starts], return_counts=True)
            visited = sparse.csr_array((visits, np.divmod(cells, size)), (len(rows), size))
            parts.append(_most_visited(visited, self.kept, rng))
        return sparse.vstack(parts, "csr")


def step(graph: sparse.csr_array, rows: Ints, rng: np.random.Generator) -> Ints:
    """A random column of each row, none of which may be empty."""
    columns: Ints = graph.indices[rng.integers(graph.indptr[rows], graph.indptr[rows + 1])]
    return columns


def _most_visited(
    visits: sparse.csr_array, kept: int, rng: np.random.Generator
) -> sparse.csr_array:
    rows = rows_of(visits.indptr)
    # Row by row, most visits first, and ties at random.
    order = np.argsort(rows + 1 / (1 + visits.data + rng.random(visits.nnz) / 2))
    best = order[places_in_row(visits.indptr) < kept]
    shares = visits.data[best] / np.bincount(rows[best], visits.data[best])[rows[best]]
    return sparse.csr_array((shares, (rows[best], visits.indices[best])), visits.shape, "f4")


def block_of(heads: Ints, neighbours: sparse.csr_array) -> Block:
    """Head `heads[n]` takes the weighted mean in row `n` of `neighbours`."""
    links = Links.of(heads[rows_of(neighbours.indptr)], 0, neighbours.indices)
    block = Block.of(heads, links, by_relation=False)
    return replace(block, edges=block.edges._replace(shares=neighbours.data))
