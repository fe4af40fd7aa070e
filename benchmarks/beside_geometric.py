"""A whole training step of GInRec, beside the same model on PyTorch Geometric's message passing.

Both sides draw the same batches with our sampler, and must reach the same loss.
"""

from pathlib import Path

import numpy as np
import torch
from torch_geometric.nn import MessagePassing

from measuring import Result, median_seconds
from newcomer.data.reading import read
from newcomer.models.graph.ginrec.nodes import Nodes, TrainingGraph
from newcomer.models.graph.ginrec.training import Objective, initial_network
from newcomer.models.graph.torch_ops import TorchOps
from newcomer.models.spec import build_model
from newcomer.training.tensors import tensors_of

STEPS = 12


class GatedSum(MessagePassing):
    def forward(self, vectors, edge_index, logits, shares, heads):
        size = (len(vectors), heads)
        return self.propagate(
            edge_index, e=(vectors, None), logits=logits, shares=shares, size=size
        )

    def message(self, e_j, logits, shares):
        return logits.sigmoid() * e_j * shares


class GeometricOps(TorchOps):
    """It keeps our saving of transforming each node once for each relation, not for each edge."""

    layer = GatedSum(aggr="sum")

    def gated_mean(self, edges, vectors, a, b, inner):
        logits = self.take(a, edges.a_rows) + self.take(b, edges.b_rows)
        edge_index = torch.tensor(np.stack([edges.tails, edges.heads]), dtype=torch.long)
        shares = torch.from_numpy(edges.shares)[:, None]
        return self.layer(vectors, edge_index, logits, shares, len(edges.starts) - 1)


def step_seconds(settings, graph: TrainingGraph, ops: type[TorchOps]) -> tuple[float, list[float]]:
    rng, losses = np.random.default_rng(0), []
    network = initial_network(settings, graph, rng)
    objective = Objective(settings, network, graph, rng, ops)
    optimiser = torch.optim.Adam(tensors_of(network), 1e-4, fused=True)

    def step(number: int) -> None:
        optimiser.zero_grad()
        loss = objective(number)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())

    return median_seconds(step, range(STEPS)), losses


def training_step(sources: list[Path]) -> list[Result]:
    dataset, results = read(sources), []
    for recipe in ("rehearsal", "paper"):
        settings = build_model(f"ginrec:recipe={recipe}")
        nodes, embedded = Nodes.learn(dataset, settings, np.random.default_rng(0))
        graph = TrainingGraph(nodes, dataset, embedded)
        (ours, losses), (peers, peers_losses) = (
            step_seconds(settings, graph, ops) for ops in (TorchOps, GeometricOps)
        )
        np.testing.assert_allclose(losses, peers_losses, rtol=1e-2)
        results.append(Result.against(f"ginrec: a training step, recipe={recipe}", ours, peers, 5))
    return results
