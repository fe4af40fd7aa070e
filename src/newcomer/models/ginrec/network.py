"""GInRec's weights, and the way from features to the vectors that are multiplied."""

from collections.abc import Sequence
from dataclasses import dataclass

from newcomer.core.arrays import Ints
from newcomer.core.overlay import Overlay
from newcomer.core.stored import Stored
from newcomer.graph import gates
from newcomer.graph.aggregators import AGGREGATORS, Aggregator
from newcomer.graph.autoencoder import Autoencoder
from newcomer.graph.blocks import Block
from newcomer.graph.links import Links
from newcomer.graph.ops import Array, Ops

# The row of offsets that all nodes share which have none of their own, such as new items.
SHARED = 0


@dataclass(frozen=True, eq=False)
class Layer(Stored):
    gate: gates.Gate
    gate_weights: tuple[Array, ...]
    aggregator: Aggregator
    aggregator_weights: tuple[Array, ...]

    def __call__(self, ops: Ops, block: Block, e: Array) -> Array:
        """e_h⁽ˡ⁾ = f(e_h⁽ˡ⁻¹⁾, e_Nh⁽ˡ⁾) for the block's heads, with e_Nh⁽ˡ⁾ from equation 3."""
        message = gates.message(ops, self.gate, self.gate_weights, block, e)
        aggregate = AGGREGATORS[self.aggregator].apply
        return aggregate(ops, self.aggregator_weights, e[: block.head_count], message)


@dataclass(frozen=True, eq=False)
class Identities(Stored):
    """What features cannot say about a node: an offset to its start, and to an item's end.

    Offsets are multiplied by `scale`, so that Adam moves them faster than the shared weights.
    """

    scale: float
    starts: Array
    ends: Array


@dataclass(frozen=True, eq=False)
class Network(Stored):
    """`reach` says how many of the first relations each layer follows."""

    autoencoder: Autoencoder
    layers: tuple[Layer, ...]
    identities: Identities | None
    joins_start: bool
    by_relation: bool
    reach: tuple[int, ...]

    def blocks(self, heads: Ints, links: Links) -> list[Block]:
        """What each layer reads of these links."""
        # Layers that reach past the last relation in use read the same.
        used = int(links.relations.max(initial=0)) + 1
        reach = [min(relations, used) for relations in self.reach]
        distinct = {
            relations: Block.of(heads, links.before(relations), by_relation=self.by_relation)
            for relations in set(reach)
        }
        return [distinct[relations] for relations in reach]

    def start(self, ops: Ops, x: Array, identities: Ints) -> Array:
        """Layer 0, from the nodes' features and their rows of offsets."""
        encoded = self.autoencoder.encode(ops, x)
        if self.identities is None:
            return encoded
        return encoded + self.identities.scale * ops.take(self.identities.starts, identities)

    def propagate(
        self, ops: Ops, start: Array, blocks: Sequence[Block], settled: Overlay | None = None
    ) -> list[Array]:
        """Each layer's vectors of the last block's heads, from layer 0 on.

        To fold nodes in, `start` covers the heads alone, and all other nodes keep their `settled`
        vectors: nodes × layers × width.
        """
        layers = [start]
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            e = layers[-1]
            if settled is not None:
                e = ops.join([e, settled[block.nodes[block.head_count :]][:, depth]], 0)
            layers.append(layer(ops, block, ops.dropout(e)))
        return [vectors[: blocks[-1].head_count] for vectors in layers]

    def joined(self, ops: Ops, layers: Sequence[Array]) -> Array:
        """Equation 4: e* = e¹ ‖ … ‖ eᴸ. A person's score for an item is e*_u · e*_i."""
        return ops.join(layers if self.joins_start else layers[1:], 1)

    def item_vectors(self, ops: Ops, joined: Array, identities: Ints) -> Array:
        if self.identities is None:
            return joined
        return joined + self.identities.scale * ops.take(self.identities.ends, identities)
