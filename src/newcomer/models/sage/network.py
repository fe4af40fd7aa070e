"""The formulas, written once for NumPy and for PyTorch.

h⁰ = x·W + identity;  hˡ = unit(LeakyReLU(Wˡ [hˡ⁻¹ ‖ mean of the neighbours' hˡ⁻¹]));
z = h⁰ + h^L·G.
"""

from collections.abc import Callable
from dataclasses import dataclass

from newcomer.core.stored import Stored
from newcomer.graph.aggregators import graphsage
from newcomer.graph.ops import Array, Ops


@dataclass(frozen=True, eq=False)
class SageWeights(Stored):
    """W; a pair of matrices for each layer; G; and a vector of its own for the first few nodes."""

    inlet: Array
    layers: Array
    outlet: Array
    identities: Array

    def map(self, convert: Callable[[Array], Array]) -> "SageWeights":
        return SageWeights(*map(convert, vars(self).values()))

    def convolve(self, ops: Ops, layer: int, own: Array, means: Array) -> Array:
        return unit(graphsage(ops, self.layers[layer], own, means))

    def output(self, first: Array, last: Array) -> Array:
        return first + last @ self.outlet


def unit(vectors: Array) -> Array:
    return vectors * ((vectors * vectors).sum(-1)[:, None] + 1e-12) ** -0.5
