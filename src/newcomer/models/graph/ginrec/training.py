"""GInRec's first weights, its loss L = L_CF + λ·L_AE + γ·‖Θ‖², and its training."""

import math

import numpy as np
import torch
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.extras import require
from newcomer.models.graph.ginrec.batches import BatchSampler, Sample
from newcomer.models.graph.ginrec.network import (
    SHARED,
    Autoencoder,
    GatedLayer,
    GInRecNetwork,
    IdEmbeddings,
    Linear,
)
from newcomer.models.graph.ginrec.nodes import Nodes, TrainingGraph
from newcomer.models.graph.ginrec.scorer import GInRecScorer
from newcomer.models.graph.ginrec.settings import GInRecSettings
from newcomer.models.graph.layers import AGGREGATORS, GATES
from newcomer.models.graph.torch_ops import CpuOps, GpuOps, TorchOps
from newcomer.numeric.threads import Prefetcher, one_blas_thread
from newcomer.training.loop import train
from newcomer.training.run import CPU, Run
from newcomer.training.splits import (
    Episodes,
    ValidationSplit,
    cut_histories,
    hold_out_users,
    sample_episodes,
)
from newcomer.training.tensors import in_numpy, tensors_of

# Data with too few people to tell when to stop is small enough to be learned in this many steps.
_UNVALIDATED_STEPS = 200
_VALIDATION_EPISODES, _HIDDEN, _ID_SCALE, _START_LENGTH = 2000, 128, 5.0, 3.0
# L_AE is estimated on this many of the nodes that the first layer read.
_RECONSTRUCTED = 512
# L2 on id embeddings, for a loss summed over the evidence. An item's evidence is its likes. A
# genre's is its items, however many like them, and an age group's is its people.
_PER_LIKE, _PER_ITEM, _PER_PERSON = 2.0, 0.35, 3.0


def trained_network(
    settings: GInRecSettings,
    dataset: Dataset,
    nodes: Nodes,
    embedded: Floats,
    rng: np.random.Generator,
    run: Run,
) -> GInRecNetwork:
    """Each recipe is validated on what it is for: histories of any length, or 80% of one."""
    if run.device != CPU:
        require("ginrec on a GPU", "gpu", "triton")
    rest, held = hold_out_users(dataset, rng)
    graph, episodic = TrainingGraph(nodes, rest, embedded), settings.plan.episodes
    network, items = initial_network(settings, graph, rng), np.flatnonzero(~dataset.catalog.hidden)
    episodes: tuple[Episodes, ...] = ()
    if held is not None and episodic:
        repeated = held.take(np.arange(_VALIDATION_EPISODES) % len(held))
        episodes = (Episodes(*sample_episodes(repeated, rng), items),)
    elif held is not None:
        episodes = (Episodes.of(held, cut_histories(held, 0.8, rng=rng), items),)
    elif episodic:
        settings = settings.model_copy(update={"steps": min(settings.steps, _UNVALIDATED_STEPS)})
    with one_blas_thread():  # The kernels share their work among threads of their own.
        train(
            settings,
            tensors_of(network),
            Objective(settings, network, graph, rng, CpuOps if run.device == CPU else GpuOps),
            ValidationSplit(rest, episodes).validator(
                lambda: GInRecScorer.of(in_numpy(network), graph)
            ),
            averaged=episodic,
            batches=settings.batches or run.group.size,
            run=run,
        )
    return in_numpy(network)


def initial_network(
    settings: GInRecSettings, graph: TrainingGraph, rng: np.random.Generator
) -> GInRecNetwork:
    recipe, width = settings.plan, settings.width
    nodes, schema = graph.nodes, graph.nodes.schema

    def glorot(*shape: int, gain: float = 1) -> Tensor:
        bound = gain * math.sqrt(6 / sum(shape[-2:]))
        return torch.as_tensor(rng.uniform(-bound, bound, shape).astype(np.float32))

    def linear(inputs: int, outputs: int, gain: float = 1, bias: float = 0) -> Linear:
        return Linear(glorot(inputs, outputs, gain=gain), torch.full((outputs,), float(bias)))

    def layer() -> GatedLayer:
        relations = schema.relation_count if settings.relations else 1
        gate = [glorot(relations, width, width) for _ in range(GATES[settings.gate])]
        mixing = range(AGGREGATORS[settings.aggregator])
        aggregator = [glorot(width, width, gain=0.5) for _ in mixing]
        return GatedLayer(settings.gate, tuple(gate), settings.aggregator, tuple(aggregator))

    # A blank person starts as the encoder's bias. Were that zero, no gate would have anything to
    # let through from an item's users.
    encoder = (
        linear(nodes.features.width, _HIDDEN),
        linear(_HIDDEN, width, 0.3, recipe.blank_people),
    )
    decoder = linear(width, _HIDDEN), linear(_HIDDEN, nodes.features.width)
    joined_width = width * (settings.layers + recipe.joins_start)
    later_reach = schema.relation_count if recipe.deep_facts else schema.liking_relations
    network = GInRecNetwork(
        Autoencoder(encoder, decoder),
        tuple(layer() for _ in range(settings.layers)),
        _id_embeddings(graph, width, joined_width, settings.seed) if recipe.ids else None,
        recipe.joins_start,
        recipe.by_relation,
        (schema.relation_count, *[later_reach] * (settings.layers - 1)),
    )
    for tensor in tensors_of(network):
        tensor.requires_grad_()
    return network


def _id_embeddings(graph: TrainingGraph, width: int, joined_width: int, seed: int) -> IdEmbeddings:
    """Items start from the leading singular vectors of the likes, which saves many steps."""
    rows = graph.nodes.ids
    item_rows = rows[graph.nodes.schema.items]
    likes = graph.likes.matrix(len(item_rows))
    of_people, of_items = (likes.sum(axis=axis).clip(1) ** -0.5 for axis in (1, 0))
    balanced = (likes * of_people[:, np.newaxis] * of_items).tocsr()
    *_, axes = randomized_svd(balanced, width, random_state=seed)
    starts = np.zeros((rows.max() + 1, width), np.float32)
    starts[item_rows, : len(axes)] = _START_LENGTH / _ID_SCALE * normalize(axes.T)
    starts[SHARED] = 0
    ends = torch.zeros(item_rows.max() + 1, joined_width)
    return IdEmbeddings(_ID_SCALE, torch.as_tensor(starts), ends)


class Objective:
    """A call gives the loss of a batch, which depends on the seed and its number alone.

    Meanwhile, another thread samples the batch that is likely to be asked for next.
    """

    def __init__(
        self,
        settings: GInRecSettings,
        network: GInRecNetwork,
        graph: TrainingGraph,
        rng: np.random.Generator,
        ops: type[TorchOps] = CpuOps,
    ) -> None:
        self.settings, self.network, self.graph = settings, network, graph
        self.sampler = BatchSampler(settings, graph, network.reach, rng)
        self.ops = ops(np.random.default_rng(), settings.dropout)
        self.theta = tensors_of((network.autoencoder, network.layers))
        self.id_decays = _id_decays(graph)
        self._samples = Prefetcher(self.sampler)

    def __call__(self, batch: int) -> Tensor:
        sample, rng = self._samples(batch), self.ops.rng
        # Dropout goes on with the random numbers where sampling stopped.
        rng.bit_generator.state = sample.rng_state
        collaborative = self._collaborative(sample)
        x = torch.as_tensor(sample.x[rng.integers(len(sample.x), size=_RECONSTRUCTED)])
        reconstruction: Tensor = self.network.autoencoder.loss(self.ops, x)
        return collaborative + self.settings.reconstruction * reconstruction + self._penalty()

    def _collaborative(self, sample: Sample) -> Tensor:
        """L_CF"""
        network, ops, (batch, blocks, x, ids, _) = self.network, self.ops, sample
        layers = network.propagate(ops, network.start(ops, torch.as_tensor(x), ids), blocks)
        first_item, end = len(batch.cold_users) + len(batch.users), blocks[-1].head_count
        people, items = network.joined(ops, layers).split([first_item, end - first_item])
        return batch.loss(ops, people, network.item_vectors(ops, items, ids[first_item:end]))

    def _penalty(self) -> Tensor:
        first, ids = self.network.autoencoder.encoder[0].weight, self.network.ids
        penalty = self.ops.squares(first, self.settings.plan.feature_decay)
        for each in self.theta:
            penalty = penalty + self.ops.squares(each, self.settings.weight_decay)
        if ids is not None:
            for table in ids.starts, ids.ends:
                decays = ids.scale**2 * self.id_decays[: len(table)]
                penalty = penalty + self.ops.squares(table, decays)
        return penalty


def _id_decays(graph: TrainingGraph) -> Floats:
    schema, rows = graph.nodes.schema, graph.nodes.ids
    decays = np.full(rows.max() + 1, _PER_ITEM / len(schema.items), np.float32)
    decays[rows[: len(schema.user_terms)]] = _PER_PERSON / len(graph.likes)
    decays[rows[schema.items]] = decays[SHARED] = _PER_LIKE / len(graph.likes.items)
    return decays
