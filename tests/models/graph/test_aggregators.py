"""Each aggregator against PyTorch Geometric's layer of that name, or its formula."""

import numpy as np
import torch
from torch.nn.functional import leaky_relu
from torch_geometric.nn import SAGEConv, SimpleConv

from newcomer.models.graph.layers import LEAK, Ops, aggregate
from newcomer.models.graph.sampling import Block
from newcomer.models.graph.schema import Links

RNG = np.random.default_rng(0)
E = RNG.normal(size=(12, 3)).astype(np.float32)
W = tuple(RNG.normal(size=(2, 3, 3)).astype(np.float32))
HEADS, TAILS = RNG.integers(12, size=(2, 40))
EDGE_INDEX = torch.tensor(np.stack([TAILS, HEADS]))


def aggregated(name):
    block = Block.of(np.arange(12), Links.of(HEADS, 0, TAILS), by_relation=False)
    return torch.from_numpy(aggregate(Ops(), name, W, E, Ops().mean(block.edges, E)))


def test_lightgcn_is_the_message():
    torch.testing.assert_close(
        aggregated("lightgcn"), SimpleConv("mean")(torch.tensor(E), EDGE_INDEX)
    )


def test_graphsage():
    layer = SAGEConv(3, 3, bias=False)
    layer.lin_r.weight.data, layer.lin_l.weight.data = (torch.tensor(w.T) for w in W)
    expected = leaky_relu(layer(torch.tensor(E), EDGE_INDEX), LEAK)
    torch.testing.assert_close(aggregated("graphsage"), expected)


def test_gcn_and_bi_interaction():
    e, (first, second) = torch.tensor(E), map(torch.tensor, W)
    summed = leaky_relu(SimpleConv("mean", "sum")(e, EDGE_INDEX) @ first, LEAK)
    multiplied = leaky_relu((e * SimpleConv("mean")(e, EDGE_INDEX)) @ second, LEAK)
    torch.testing.assert_close(aggregated("gcn"), summed)
    torch.testing.assert_close(aggregated("bi-interaction"), summed + multiplied)
