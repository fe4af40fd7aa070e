"""An item scores the sum of its vector's dot products with the liked items' vectors."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.graph.blocks import Block
from newcomer.graph.ops import Ops
from newcomer.models.sage.network import SageWeights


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
        nothing = Overlay(np.zeros((0, len(weights.outlet)), np.float32))
        network, vectors = cls(weights, (nothing,) * len(weights.layers)).refreshed(features, block)
        return cls(weights, tuple(Overlay(table.rows) for table in network.inputs)), vectors

    def refreshed(self, features: Floats, block: Block) -> tuple["SageNetwork", Floats]:
        """Compute the block's heads anew, with every other node held still."""
        ops, weights, heads = Ops(), self.weights, block.nodes[: block.head_count]
        first = vectors = features @ weights.inlet
        known = heads < len(weights.identities)
        first[known] += weights.identities[heads[known]]
        inputs = []
        for layer, table in enumerate(self.inputs):
            inputs.append(table.with_rows(heads, vectors))
            means = ops.mean(block.edges, inputs[-1][block.nodes])
            vectors = weights.convolve(ops, layer, vectors, means)
        return SageNetwork(weights, tuple(inputs)), weights.output(first, vectors)


@dataclass(frozen=True, eq=False)
class SageScorer(Scorer):
    """Someone with no like gets each item's share of the likes, which is zero past its end."""

    network: SageNetwork
    vectors: Overlay
    shares: Floats

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        liked, columns = np.unique(profiles.likes.items, return_inverse=True)
        sums = profiles.likes.with_items(columns).matrix(len(liked)) @ self.vectors[liked]
        scores = self.vectors.dot(sums, items)
        popularity = self.shares.take(items, mode="clip")
        scores[profiles.likes.lengths == 0] = popularity
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        return self.vectors.dot(self.vectors[sources], items)


def like_shares(counts: Ints) -> Floats:
    return np.append(counts / max(counts.sum(), 1), 0).astype(np.float32)
