"""The network in training: a batch's vectors, from its sampled neighbourhood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats, Ints
from newcomer.graph.blocks import Block
from newcomer.graph.torch_ops import TorchOps
from newcomer.models.sage.network import SageWeights
from newcomer.models.sage.settings import SageModel
from newcomer.training.tensors import gather, parameter

# Where likes make the graph, a new item has no identity and no neighbours. In each step this
# share of the items is treated so, which teaches the network to place one by its features.
_TAKEN_FOR_NEW = 0.1


@dataclass(frozen=True)
class Learner:
    weights: SageWeights
    features: Floats
    block_of: Callable[[Ints], Block]
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        settings: SageModel,
        features: Floats,
        block_of: Callable[[Ints], Block],
        rng: np.random.Generator,
        *,
        identities: bool,
    ) -> "Learner":
        (nodes, width), size = features.shape, settings.size
        typical = np.sqrt(np.square(features).sum() / max(nodes, 1))
        weights = SageWeights(
            parameter(rng, width, size, spread=0.5 / float(max(typical, 1)) / size**0.5),
            parameter(rng, settings.layers, 2, size, size, spread=size**-0.5),
            parameter(rng, size, size, spread=0.5 * size**-0.5),
            parameter(rng, nodes if identities else 0, size, spread=0.1 * size**-0.5),
        )
        return cls(weights, features, block_of, rng)

    @property
    def parameters(self) -> list[Tensor]:
        return list(vars(self.weights).values())

    def learned(self) -> SageWeights:
        return self.weights.map(lambda tensor: tensor.detach().numpy())

    def vectors(self, nodes: Ints) -> Tensor:
        ops, weights = TorchOps(self.rng), self.weights
        targets, places = np.unique(nodes, return_inverse=True)
        blocks = [self.block_of(targets)]
        while len(blocks) < len(weights.layers):
            blocks.insert(0, self.block_of(blocks[0].nodes))
        read = blocks[0].nodes
        first = torch.from_numpy(self.features[read]) @ weights.inlet
        known = torch.ones(len(read), 1)
        if len(weights.identities):
            if self.features.size:
                known[torch.from_numpy(self.rng.random(len(read)) < _TAKEN_FOR_NEW)] = 0
            first = first + known * gather(weights.identities, read)
        vectors = first
        for layer, block in enumerate(blocks):
            means = known[: block.head_count] * ops.mean(block.edges, vectors)
            vectors = weights.convolve(ops, layer, vectors[: block.head_count], means)
        return gather(weights.output(first[: len(targets)], vectors), places)
