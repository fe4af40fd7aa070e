"""The network that GraphSAGE and PinSAGE share. They differ in graph, features and loss.

h⁰ = x·W + id embedding;  hˡ = normalised(LeakyReLU(Wˡ [hˡ⁻¹ ‖ mean of the neighbours' hˡ⁻¹]));
z = h⁰ + h^L·G.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, places_in_row, rows_of
from newcomer.core.dataset import Dataset
from newcomer.core.memory import MemoryEstimate
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.models.graph.layers import Array, Ops, aggregate
from newcomer.models.graph.sampling import Block
from newcomer.numeric.topk import row_batches
from newcomer.training.run import GradientModel
from newcomer.training.splits import ValidationSplit

# Where likes make the graph, a new item has no id embedding and no neighbours. In each step this
# share of the items is treated so, which trains the network to place one by its features.
_COLD_SHARE = 0.1


class SageGraph(NamedTuple):
    """Each node's features, the block of all nodes, and a way to sample the block of some."""

    features: Floats
    whole: Block
    sample: Callable[[Ints], Block]


class SageModel(GradientModel):
    places_new_items = True
    reads_text = True

    steps: int = Field(800, ge=1, description="The most gradient steps to take")
    learning_rate: float = Field(0.01, gt=0, description="Adam's step size")
    size: int = Field(64, ge=1, le=1024, description="The length of each vector")
    layers: int = Field(2, ge=1, le=4, description="Convolutions, each a hop further")
    neighbours: int = Field(10, ge=1, description="Neighbours that a node reads in training")
    batch: int = Field(4096, ge=32, description="Pairs of items in each step")

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        return MemoryEstimate(
            8 * self.size * self.layers * len(dataset.catalog), "Lower the setting size."
        )

    def train(
        self,
        graph: SageGraph,
        split: ValidationSplit,
        rng: np.random.Generator,
        loss: Callable[[Callable[[Ints], Array]], Array] | None,
        scorer: Callable[["SageNetwork", Floats], Scorer],
        *,
        ids: bool,
    ) -> Scorer:
        """`loss` is given a way to embed nodes, and is None if there is nothing to learn from."""
        from newcomer.training.loop import train
        from newcomer.training.tensors import in_numpy, parameter, tensors_of

        (nodes, width), size = graph.features.shape, self.size
        typical = np.sqrt(np.square(graph.features).sum() / max(nodes, 1))
        weights = SageWeights(
            parameter(rng, width, size, spread=0.5 / float(max(typical, 1)) / size**0.5),
            parameter(rng, self.layers, 2, size, size, spread=size**-0.5),
            parameter(rng, size, size, spread=0.5 * size**-0.5),
            parameter(rng, nodes if ids else 0, size, spread=0.1 * size**-0.5),
        )

        def so_far() -> Scorer:
            return scorer(*SageNetwork.of(in_numpy(weights), graph.features, graph.whole))

        if loss:
            embed = partial(weights.embed, graph, rng)
            train(self, tensors_of(weights), lambda _: loss(embed), split.validator(so_far))
        return so_far()


@dataclass(frozen=True, eq=False)
class SageWeights(Stored):
    """W; a pair of matrices for each layer; G; and id embeddings for the first few nodes."""

    input: Array
    layers: Array
    output: Array
    ids: Array

    def convolve(self, ops: Ops, layer: int, own: Array, means: Array) -> Array:
        return normalised(aggregate(ops, "graphsage", self.layers[layer], own, means))

    def embed(self, graph: SageGraph, rng: np.random.Generator, nodes: Ints) -> Array:
        """In training: the nodes' z, from their sampled neighbourhood."""
        import torch

        from newcomer.models.graph.torch_ops import TorchOps

        ops, (targets, places) = TorchOps(rng), np.unique(nodes, return_inverse=True)
        blocks = [graph.sample(targets)]
        while len(blocks) < len(self.layers):
            blocks.insert(0, graph.sample(blocks[0].nodes))
        read = blocks[0].nodes
        first, warm = torch.from_numpy(graph.features[read]) @ self.input, torch.ones(len(read), 1)
        if len(self.ids):
            if graph.features.size:
                warm[torch.from_numpy(rng.random(len(read)) < _COLD_SHARE)] = 0
            first = first + warm * ops.take(self.ids, read)
        vectors = first
        for layer, block in enumerate(blocks):
            means = warm[: block.head_count] * ops.mean(block.edges, vectors)
            vectors = self.convolve(ops, layer, vectors[: block.head_count], means)
        return ops.take(first[: len(targets)] + vectors @ self.output, places)


@dataclass(frozen=True, eq=False)
class SageNetwork(Stored):
    """The weights, and every node's input to each layer, which new neighbours will read."""

    weights: SageWeights
    inputs: tuple[Overlay, ...]

    @classmethod
    def of(
        cls, weights: SageWeights, features: Floats, block: Block
    ) -> tuple["SageNetwork", Floats]:
        """From the features and the block of all nodes. Gives their vectors too."""
        nothing = Overlay(np.zeros((0, len(weights.output)), np.float32))
        network, vectors = cls(weights, (nothing,) * len(weights.layers)).refreshed(features, block)
        return cls(weights, tuple(Overlay(table.rows) for table in network.inputs)), vectors

    def refreshed(self, features: Floats, block: Block) -> tuple["SageNetwork", Floats]:
        """Compute the block's heads anew, with every other node held still."""
        ops, weights, heads = Ops(), self.weights, block.nodes[: block.head_count]
        first = vectors = features @ weights.input
        known = heads < len(weights.ids)
        first[known] += weights.ids[heads[known]]
        inputs = []
        for layer, table in enumerate(self.inputs):
            inputs.append(table.with_rows(heads, vectors))
            means = ops.mean(block.edges, inputs[-1][block.nodes])
            vectors = weights.convolve(ops, layer, vectors, means)
        return SageNetwork(weights, tuple(inputs)), first + vectors @ weights.output


@dataclass(frozen=True, eq=False)
class SageScorer(Scorer):
    """An item scores the sum of its vector's dot products with the liked items' vectors.

    Someone with no like gets each item's share of the likes, which is zero past its end.
    """

    network: SageNetwork
    vectors: Overlay
    shares: Floats

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        liked, columns = np.unique(profiles.likes.items, return_inverse=True)
        sums = profiles.likes.with_items(columns).matrix(len(liked)) @ self.vectors[liked]
        scores = self.vectors.dot(sums, items)
        scores[profiles.likes.lengths == 0] = self.shares.take(items, mode="clip")
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        return self.vectors.dot(self.vectors[sources], items)


def like_shares(dataset: Dataset) -> Floats:
    counts = dataset.like_counts()
    return np.append(counts / max(counts.sum(), 1), 0).astype(np.float32)


@dataclass(frozen=True)
class RandomWalks(Stored):
    """An item's neighbours are the `kept` most common ends of `count` walks through its users."""

    count: int
    kept: int
    seed: int

    def neighbours(self, dataset: Dataset, items: Ints) -> sparse.csr_array:
        """`items` × all items: each neighbour's share of the visits to the neighbours."""
        rng, size = np.random.default_rng(self.seed), len(dataset.catalog)
        likes = dataset.profiles.likes.matrix(size)
        users = likes.T.tocsr()
        liked = np.diff(users.indptr)[items] > 0
        parts = [sparse.csr_array((0, size), dtype=np.float32)]
        for rows in row_batches(len(items), self.count):
            origins = np.repeat(np.flatnonzero(liked[rows]), self.count)
            starts = items[rows][origins]
            ends = random_step(likes, random_step(users, starts, rng), rng)
            cells, visits = np.unique((origins * size + ends)[ends != starts], return_counts=True)
            visited = sparse.csr_array((visits, np.divmod(cells, size)), (len(rows), size))
            parts.append(_most_visited(visited, self.kept, rng))
        return sparse.vstack(parts, "csr")


def random_step(graph: sparse.csr_array, rows: Ints, rng: np.random.Generator) -> Ints:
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


def normalised(vectors: Array) -> Array:
    return vectors * ((vectors * vectors).sum(-1)[:, None] + 1e-12) ** -0.5
