"""The fused kernel against equation 2 written edge by edge in plain PyTorch."""

import numpy as np
import pytest
import torch

from newcomer.models.graph import layers
from newcomer.models.graph.layers import Ops
from newcomer.models.graph.sampling import Block
from newcomer.models.graph.schema import Links
from newcomer.models.graph.torch_ops import CpuOps

NODES, RELATIONS, WIDTH = 40, 5, 19


def plain_message(gate, weights, heads, links, e, by_relation):
    h, r, t = (torch.from_numpy(column).long() for column in links)
    w = [each[r % len(each)] for each in weights]
    if gate == "concatenation":
        g = torch.einsum("ei,eio->eo", torch.cat([e[h], e[t]], 1), torch.cat(w, 1)).sigmoid()
    elif gate == "inner":
        g = torch.einsum("ei,eio,ej,ejo->e", e[h], w[0], e[t], w[0]).sigmoid()[:, None]
    else:
        g = 1
    means = h * RELATIONS + r if by_relation else h
    shares = 1 / torch.bincount(means)[means, None]
    return torch.zeros_like(e).index_add(0, h, shares * g * e[t])[heads]


def compare(gate, *, edges=300, relations=RELATIONS, by_relation=False, spread=0.2, width=WIDTH):
    rng = np.random.default_rng(0)
    heads = rng.permutation(NODES)[:25]
    links = Links.of(
        rng.choice(heads[2:], edges), rng.choice([0, 1, 4], edges), rng.integers(NODES, size=edges)
    )
    block = Block.of(heads, links, by_relation=by_relation)

    def random(*shape, scale=1.0):
        return torch.tensor(rng.normal(0, scale, shape), dtype=torch.float32, requires_grad=True)

    e, pull = random(NODES, width), random(len(heads), width).detach()
    weights = [random(relations, width, width, scale=spread) for _ in range(layers.GATES[gate])]
    fused = layers.message(CpuOps(rng), gate, weights, block, e[block.nodes])
    plain = plain_message(gate, weights, heads, links, e, by_relation)
    arrays = [each.detach().numpy() for each in weights]
    without_torch = layers.message(Ops(), gate, arrays, block, e.detach().numpy()[block.nodes])
    ours, theirs = (torch.autograd.grad(m, [e, *weights], pull) for m in (fused, plain))
    return [fused, torch.from_numpy(without_torch), *ours], [plain, plain, *theirs]


@pytest.mark.parametrize("gate", layers.GATES)
@pytest.mark.parametrize("relations", [RELATIONS, 1])
@pytest.mark.parametrize("by_relation", [False, True])
def test_values_and_gradients_equal_plain_pytorch(gate, relations, by_relation):
    ours, theirs = compare(gate, relations=relations, by_relation=by_relation)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("gate", ["concatenation", "inner"])
def test_several_threads_give_the_same(gate, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    torch.testing.assert_close(*compare(gate, edges=35_000, width=4), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("gate", layers.GATES)
def test_a_graph_without_edges_sends_zeros(gate):
    ours, _ = compare(gate, edges=0)
    assert not any(each.any() for each in ours)


@pytest.mark.parametrize("gate", ["concatenation", "inner"])
def test_huge_logits_stay_finite(gate):
    ours, _ = compare(gate, spread=100)
    assert all(each.isfinite().all() for each in ours)
