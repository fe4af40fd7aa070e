"""GInRec's embedding layer: an autoencoder that shrinks the nodes' features."""

from dataclasses import dataclass

from newcomer.core.stored import Stored
from newcomer.graph.ops import Array, Ops


@dataclass(frozen=True, eq=False)
class Dense(Stored):
    weight: Array
    bias: Array

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias


@dataclass(frozen=True, eq=False)
class Autoencoder(Stored):
    """Two layers each way. Features have no bounds, so the last layer has no activation."""

    encoder: tuple[Dense, Dense]
    decoder: tuple[Dense, Dense]

    def encode(self, ops: Ops, x: Array) -> Array:
        return ops.leaky_relu(self.encoder[1](ops.leaky_relu(self.encoder[0](x))))

    def loss(self, ops: Ops, x: Array) -> Array:
        """Equation 1: L_AE = MSE(X, AE_de(AE_en(X)))."""
        decoded = self.decoder[1](ops.leaky_relu(self.decoder[0](self.encode(ops, x))))
        return ((decoded - x) ** 2).mean()
