"""A whole training step of GInRec, beside the same model on PyTorch Geometric's message passing.

Both sides draw the same batches with our sampler, a step ahead, and must reach the same losses. The
peer's dense layers, loss and penalty are plain PyTorch. Each side has a process of its own.
"""

import os
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch_geometric.nn import MessagePassing

from measuring import PEERS_OPENMP, Result, median_seconds
from newcomer.core.subprocesses import run_in_subprocess
from newcomer.data.reading import read
from newcomer.models.graph.ginrec.nodes import Nodes, TrainingGraph
from newcomer.models.graph.ginrec.training import Objective, initial_network
from newcomer.models.graph.torch_ops import CpuOps, TorchOps
from newcomer.models.spec import build_model
from newcomer.numeric.threads import one_blas_thread
from newcomer.training.tensors import tensors_of

STEPS = 25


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

    with one_blas_thread() if ops is CpuOps else nullcontext():  # As a fit does.
        return median_seconds(step, range(STEPS)), losses


def training_step(sources: list[Path]) -> list[Result]:
    dataset, results = read(sources), []
    for recipe in ("rehearsal", "paper"):
        settings = build_model(f"ginrec:recipe={recipe}")
        nodes, embedded = Nodes.learn(dataset, settings, np.random.default_rng(0))
        graph = TrainingGraph(nodes, dataset, embedded)
        ours, losses = run_in_subprocess(step_seconds, settings, graph, CpuOps)
        with patch.dict(os.environ, PEERS_OPENMP):
            peers, peers_losses = run_in_subprocess(step_seconds, settings, graph, GeometricOps)
        np.testing.assert_allclose(losses, peers_losses, rtol=1e-3)
        results.append(Result.against(f"ginrec: a training step, recipe={recipe}", ours, peers, 4))
    return results
