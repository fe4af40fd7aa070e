"""GInRec's weights, and the way from features to the vectors that are multiplied."""

from collections.abc import Sequence
from dataclasses import dataclass

from newcomer.core.arrays import Ints
from newcomer.core.overlay import Overlay
from newcomer.core.stored import Stored
from newcomer.models.graph.layers import Aggregator, Array, Gate, Ops, aggregate, message
from newcomer.models.graph.sampling import Block
from newcomer.models.graph.schema import Links

# The id embedding that all nodes share which have none of their own, such as new items.
SHARED = 0


@dataclass(frozen=True, eq=False)
class Linear(Stored):
    weight: Array
    bias: Array

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias


@dataclass(frozen=True, eq=False)
class Autoencoder(Stored):
    """The embedding layer. Features have no bounds, so the last layer has no activation."""

    encoder: tuple[Linear, Linear]
    decoder: tuple[Linear, Linear]

    def encode(self, ops: Ops, x: Array) -> Array:
        for layer in self.encoder:
            x = ops.leaky_layer(x, layer.weight, bias=layer.bias)
        return x

    def loss(self, ops: Ops, x: Array) -> Array:
        """Equation 1: L_AE = MSE(X, AE_de(AE_en(X)))."""
        decoded = self.decoder[1](ops.leaky_relu(self.decoder[0](self.encode(ops, x))))
        return ((decoded - x) ** 2).mean()


@dataclass(frozen=True, eq=False)
class GatedLayer(Stored):
    gate: Gate
    gate_weights: tuple[Array, ...]
    aggregator: Aggregator
    aggregator_weights: tuple[Array, ...]

    def __call__(self, ops: Ops, block: Block, e: Array) -> Array:
        """e_h⁽ˡ⁾ = f(e_h⁽ˡ⁻¹⁾, e_Nh⁽ˡ⁾) for the block's heads, with e_Nh⁽ˡ⁾ from equation 3."""
        m = message(ops, self.gate, self.gate_weights, block, e)
        return aggregate(ops, self.aggregator, self.aggregator_weights, e[: block.head_count], m)


@dataclass(frozen=True, eq=False)
class IdEmbeddings(Stored):
    """What features cannot say about a node: an offset to its start, and to an item's end.

    Offsets are multiplied by `scale`, so that Adam moves them faster than the shared weights.
    """

    scale: float
    starts: Array
    ends: Array


@dataclass(frozen=True, eq=False)
class GInRecNetwork(Stored):
    """`reach` says how many of the first relations each layer follows."""

    autoencoder: Autoencoder
    layers: tuple[GatedLayer, ...]
    ids: IdEmbeddings | None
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

    def start(self, ops: Ops, x: Array, ids: Ints) -> Array:
        """Layer 0, from the nodes' features and their rows of id embeddings."""
        encoded = self.autoencoder.encode(ops, x)
        if self.ids is None:
            return encoded
        return ops.plus_rows(encoded, self.ids.scale, self.ids.starts, ids)

    def propagate(
        self, ops: Ops, start: Array, blocks: Sequence[Block], cached: Overlay | None = None
    ) -> list[Array]:
        """Each layer's vectors of the last block's heads, from layer 0 on.

        To fold nodes in, `start` covers the heads alone, and all other nodes keep their `cached`
        vectors: nodes × layers × width.
        """
        layers = [start]
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            e = layers[-1]
            if cached is not None:
                e = ops.join([e, cached[block.nodes[block.head_count :]][:, depth]], 0)
            layers.append(layer(ops, block, ops.dropout(e)))
        return [vectors[: blocks[-1].head_count] for vectors in layers]

    def joined(self, ops: Ops, layers: Sequence[Array]) -> Array:
        """Equation 4: e* = e¹ ‖ … ‖ eᴸ. A person's score for an item is e*_u · e*_i."""
        return ops.join(layers if self.joins_start else layers[1:], 1)

    def item_vectors(self, ops: Ops, joined: Array, ids: Ints) -> Array:
        if self.ids is None:
            return joined
        return ops.plus_rows(joined, self.ids.scale, self.ids.ends, ids)
