"""One gated layer, forward and backward, beside the same layer in PyTorch Geometric.

    python benchmarks/kernel.py [--edges N]

The graph is simulated, with long-tailed degrees. Each contestant runs in a process of its own, with
the same threads. Memory is how far the process's peak grows past what it held before the layer ran.
"""

import argparse
import os
import resource
import time
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from torch_geometric.nn import MessagePassing

from measuring import PEERS_OPENMP
from newcomer.core.subprocesses import run_in_subprocess
from newcomer.models.graph import layers
from newcomer.models.graph.sampling import Block
from newcomer.models.graph.schema import Links
from newcomer.models.graph.torch_ops import CpuOps

NODES, RELATIONS, WIDTH, RUNS = 10_000, 4, 64, 5


def simulated(edges):
    rng = np.random.default_rng(0)
    chances = 1 / (np.arange(NODES) + 50)
    heads, tails = (
        rng.permutation(NODES)[rng.choice(NODES, edges, p=chances / chances.sum())] for _ in "ht"
    )
    links = Links.of(np.sort(heads), rng.integers(RELATIONS, size=edges), tails)
    torch.manual_seed(0)
    e = torch.randn(NODES, WIDTH, requires_grad=True)
    return links, e, [(torch.randn(RELATIONS, WIDTH, WIDTH) / 8).requires_grad_() for _ in "ht"]


def fused(links, e, weights, ops=CpuOps):
    block = Block.of(np.arange(NODES), links, by_relation=False)
    return partial(layers.message, ops(np.random.default_rng()), "concatenation", weights, block, e)


class GatedMean(MessagePassing):
    """Each node is transformed once for each relation, as ours is, and not once for each edge."""

    def forward(self, e, weights, edge_index, relations):
        a, b = ((e @ w).flatten(0, 1) for w in weights)
        tails, heads = edge_index + NODES * relations
        return self.propagate(
            edge_index, e=e, logits=a.index_select(0, heads) + b.index_select(0, tails)
        )

    def message(self, e_j, logits):
        return logits.sigmoid() * e_j


def geometric(links, e, weights):
    edge_index = torch.tensor(np.stack([links.tails, links.heads]), dtype=torch.long)
    return partial(GatedMean(aggr="mean"), e, weights, edge_index, torch.tensor(links.relations))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(contestant, edges):
    contestant(*simulated(100))().sum().backward()  # Compiles, and loads libraries.
    links, e, weights = simulated(edges)
    before, seconds = peak_megabytes(), []
    layer = contestant(links, e, weights)
    for _ in range(RUNS):
        started = time.perf_counter()
        (gradient, *_) = torch.autograd.grad(layer().square().sum(), [e, *weights])
        seconds.append(time.perf_counter() - started)
    return np.median(seconds), peak_megabytes() - before, gradient.numpy()


def compared(edges):
    ours = run_in_subprocess(measure, fused, edges)
    with patch.dict(os.environ, PEERS_OPENMP):
        theirs = run_in_subprocess(measure, geometric, edges)
    np.testing.assert_allclose(ours[2], theirs[2], rtol=1e-3, atol=1e-4)
    return [(float(seconds), megabytes) for seconds, megabytes, _ in (ours, theirs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edges", type=int, default=1_000_000)
    edges = parser.parse_args().edges
    print(f"{edges:,} edges, {NODES:,} nodes, {RELATIONS} relations, width {WIDTH}", end=", ")
    print(torch.get_num_threads(), "threads")
    ours, theirs = compared(edges)
    for name, (seconds, megabytes) in ("newcomer", ours), ("PyTorch Geometric", theirs):
        print(f"{name:18} {seconds:6.3f} s {megabytes:7.0f} MB")
    print(f"{theirs[0] / ours[0]:.1f} times as fast, in {ours[1] / theirs[1]:.0%} of the memory")


if __name__ == "__main__":
    main()
