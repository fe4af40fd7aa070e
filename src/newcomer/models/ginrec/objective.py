"""The loss of a training step: L = L_CF + λ·L_AE + γ·‖Θ‖²."""

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats
from newcomer.graph.sampling import Sampler
from newcomer.graph.torch_ops import TorchOps
from newcomer.models.ginrec.batch import Batch
from newcomer.models.ginrec.bpr import bpr_batches
from newcomer.models.ginrec.graph import Graph
from newcomer.models.ginrec.model import GInRec
from newcomer.models.ginrec.network import SHARED, Network
from newcomer.models.ginrec.recipes import RECIPES
from newcomer.models.ginrec.rehearsing import rehearsal_batches
from newcomer.models.ginrec.weights import tensors_of

# L_AE is estimated on this many of the nodes that the first layer read.
_RECONSTRUCTED = 512
# L2 on offsets, for a loss summed over the evidence. An item's evidence is its likes. A genre's or
# an actor's is its items, however many like them, and a trait's is its people.
_PER_LIKE, _PER_ITEM, _PER_PERSON = 2.0, 0.35, 3.0


class Objective:
    """A call gives the loss of a batch, which depends on the seed and its number alone."""

    def __init__(
        self,
        settings: GInRec,
        network: Network,
        graph: Graph,
        rng: np.random.Generator,
        ops: type[TorchOps] = TorchOps,
    ) -> None:
        self.settings, self.network, self.graph = settings, network, graph
        self.recipe = RECIPES[settings.recipe]
        batches = rehearsal_batches if self.recipe.rehearses else bpr_batches
        self.batches = batches(settings, graph.nodes.schema, graph.likes, rng)
        self.sampler = Sampler.of(graph.links, len(graph), rng, by_relation=network.by_relation)
        self.ops = ops(rng, settings.dropout)
        self.theta = tensors_of((network.autoencoder, network.layers))
        self.offset_decays = torch.as_tensor(_offset_decays(graph))

    def __call__(self, batch: int) -> Tensor:
        # The batches, the sampler and the dropout all draw from this one generator.
        self.ops.rng.bit_generator.state = np.random.PCG64([self.settings.seed, 1, batch]).state
        collaborative, x = self._collaborative(next(self.batches))
        sample = x[self.ops.rng.integers(len(x), size=_RECONSTRUCTED)]
        reconstruction: Tensor = self.network.autoencoder.loss(self.ops, sample)
        return collaborative + self.settings.reconstruction * reconstruction + self._penalty()

    def _collaborative(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """L_CF, and the features of the nodes that it read."""
        graph, network, ops = self.graph, self.network, self.ops
        nodes, schema = graph.nodes, graph.nodes.schema
        visitors = len(graph) + np.arange(len(batch.visitors))
        visits = schema.people_links(batch.visitors, len(graph))
        targets = np.concatenate([visitors, batch.people, schema.items[batch.items]])
        most = self.settings.neighbours
        blocks = self.sampler.blocks(targets, network.reach, most, batch.keep, visits)

        read = blocks[0].nodes
        of_visitors = nodes.x_of_people(visits.degrees(visitors, schema.relation_count))
        of_others = graph.x_without(read[len(visitors) :], batch.arrivals, batch.like_counts)
        x = torch.as_tensor(np.concatenate([of_visitors, of_others]))
        identities = np.where(np.isin(read, batch.arrivals), SHARED, nodes.identities_of(read))

        layers = network.propagate(ops, network.start(ops, x, identities), blocks)
        first_item = len(targets) - len(batch.items)
        people, items = network.joined(ops, layers).split([first_item, len(batch.items)])
        items = network.item_vectors(ops, items, identities[first_item : len(targets)])
        return batch.loss(people, items), x

    def _penalty(self) -> Tensor:
        inlet, offsets = self.network.autoencoder.encoder[0].weight, self.network.identities
        penalty: Tensor = self.recipe.feature_decay * inlet.square().sum()
        penalty += self.settings.weight_decay * sum(each.square().sum() for each in self.theta)
        if offsets is not None:
            for table in offsets.starts, offsets.ends:
                decays = offsets.scale**2 * self.offset_decays[: len(table)]
                penalty += decays @ table.square().sum(dim=1)
        return penalty


def _offset_decays(graph: Graph) -> Floats:
    schema, rows = graph.nodes.schema, graph.nodes.identities
    decays = np.full(rows.max() + 1, _PER_ITEM / len(schema.items), np.float32)
    decays[rows[: len(schema.traits)]] = _PER_PERSON / len(graph.likes)
    decays[rows[schema.items]] = decays[SHARED] = _PER_LIKE / len(graph.likes.items)
    return decays
