"""The Triton kernel against the processor's: on a GPU, or else in Triton's interpreter."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch

from gpu_rules import gpu_rules
from newcomer.models.graph import layers
from newcomer.models.graph.ginrec import model as fitting
from newcomer.models.graph.ginrec.model import GInRec
from newcomer.models.graph.sampling import Block
from newcomer.models.graph.schema import Links
from newcomer.models.graph.torch_ops import CpuOps, GpuOps
from newcomer.training.run import Checkpointer, Run
from planted import planted

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("triton"), reason="needs the extra newcomer[gpu]"),
]
DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"


def message_and_gradients(ops, device, gate, edges, width, spread):
    rng = np.random.default_rng(0)
    heads = rng.permutation(40)[:25]
    ends = rng.choice(heads[2:], edges), rng.integers(3, size=edges), rng.integers(40, size=edges)
    block = Block.of(heads, Links.of(*ends), by_relation=True)

    def random(*shape, scale=1.0):
        return torch.tensor(rng.normal(0, scale, shape), dtype=torch.float32, requires_grad=True)

    with torch.device(device):
        e, pull = random(len(block.nodes), width), random(width, len(heads)).detach().T
        weights = [random(3, width, width, scale=spread) for _ in range(layers.GATES[gate])]
        message = layers.message(ops(rng), gate, weights, block, e)
        return [
            each.cpu() for each in (message, *torch.autograd.grad(message, [e, *weights], pull))
        ]


@pytest.mark.parametrize("gate", layers.GATES)
@pytest.mark.parametrize(("edges", "width"), [(0, 8), (1, 1), (301, 19), (128, 64), (9, 1024)])
def test_values_and_gradients_equal_the_processor_s(gate, edges, width):
    case = gate, edges, width, 1 / width
    ours = message_and_gradients(GpuOps, DEVICE, *case)
    theirs = message_and_gradients(CpuOps, "cpu", *case)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("gate", ["concatenation", "inner"])
def test_huge_logits_stay_finite(gate):
    assert all(
        each.isfinite().all() for each in message_and_gradients(GpuOps, DEVICE, gate, 99, 8, 99)
    )


def test_dropout_keeps_the_mean_and_follows_the_seed():
    ones = torch.ones(100_000, device=DEVICE)
    first, second = (GpuOps(np.random.default_rng(1), 0.2).dropout(ones) for _ in range(2))
    assert torch.equal(first, second)
    assert (first == 0).float().mean().item() == pytest.approx(0.2, abs=0.01)
    assert first.mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("recipe", ["rehearsal", "paper"])
def test_a_fit_ends_where_the_processor_s_does(recipe, monkeypatch):
    data = planted(users=30, items=20, likes=4)
    model = GInRec(recipe=recipe, steps=3, width=8, dropout=0, learning_rate=0.01)
    expected = model.fit(data).score(data.profiles, np.arange(20))
    if DEVICE == "cpu":
        monkeypatch.setattr(fitting, "tensors_on", gpu_rules)
    scores = model.fit(data, Run("cuda:0")).score(data.profiles, np.arange(20))
    np.testing.assert_allclose(scores, expected, rtol=1e-2, atol=1e-3)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_a_fit_that_began_on_the_processor_goes_on_on_the_gpu():
    class InMemory(Checkpointer):
        state = None

        def is_due(self):
            return self.state is None or self.state.step < 3

        def keep(self, state):
            self.state = state

        def last(self):
            return self.state

    data, kept = planted(), InMemory()
    model = GInRec(steps=6, width=8, dropout=0)
    whole, resumed = (model.fit(data, Run(on, checkpointer=kept)) for on in ("cpu", DEVICE))
    assert kept.state.step == 3
    np.testing.assert_allclose(resumed.items.base, whole.items.base, rtol=1e-2, atol=1e-3)
