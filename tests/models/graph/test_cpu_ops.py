"""The processor's kernels against the same formulas in plain PyTorch."""

import numpy as np
import pytest
import torch

from newcomer.core.arrays import starts_of
from newcomer.models.graph.torch_ops import CpuOps, TorchOps
from newcomer.numeric.dense import Cells
from newcomer.numeric.gated_mean import exponentials

# More than one run of rows.
ROWS = 1100
RNG = np.random.default_rng(0)
PICKED, WEIGHTS = RNG.integers(7, size=ROWS), RNG.random(ROWS, np.float32)
BIAS = RNG.random(30, np.float32)


def cells(first):
    """None to three in each row, among the 15 columns from the `first`."""
    lengths = RNG.integers(4, size=ROWS)
    return Cells(starts_of(lengths), first + RNG.integers(15, size=lengths.sum()))


BARRED, WANTED = cells(0), cells(15)
X, W = (ROWS, 5), (5, 9)
CASES = {
    "two terms": (lambda ops, *factors: ops.leaky_layer(*factors), [X, W, X, W]),
    "a bias": (lambda ops, x, w, bias: ops.leaky_layer(x, w, bias=bias), [X, W, (9,)]),
    "constant inputs": (lambda ops, w: ops.leaky_layer(torch.ones(X), w), [W]),
    "no rows": (lambda ops, *factors: ops.leaky_layer(*factors), [(0, 5), W]),
    "rows": (lambda ops, x, table: ops.plus_rows(x, 3.0, table, PICKED), [X, (8, 5)]),
    "dropout": (lambda ops, x: ops.dropout(x), [(ROWS + 1, 5)]),
    "squares": (lambda ops, x: ops.squares(x, 0.3), [(3, 4, 4)]),
    "squares by row": (lambda ops, x: ops.squares(x, WEIGHTS), [X]),
    "softmax": (
        lambda ops, *both: ops.softmax_loss(*both, BIAS, BARRED, WANTED, WEIGHTS),
        [X, (30, 5)],
    ),
    "a sharp softmax": (
        lambda ops, x, keys: ops.softmax_loss(50 * x, keys, BIAS, BARRED, WANTED, WEIGHTS),
        [X, (30, 5)],
    ),
}


def value_and_gradients(ops, formula, shapes):
    rng = np.random.default_rng(1)
    inputs = [
        torch.tensor(rng.standard_normal(shape, "f4"), requires_grad=True) for shape in shapes
    ]
    value = formula(ops(rng, 0.2), *inputs)
    pull = torch.tensor(rng.standard_normal(value.shape, "f4"))
    return value, torch.autograd.grad(value, inputs, pull)


@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients_equal_plain_pytorch(case, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    ours, theirs = (value_and_gradients(ops, *CASES[case]) for ops in (CpuOps, TorchOps))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_dropout_drops_its_share_and_keeps_the_mean():
    thinned = CpuOps(np.random.default_rng(0), 0.25).dropout(torch.ones(1000, 99))
    assert (thinned == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert thinned.mean().item() == pytest.approx(1, abs=0.01)


def test_exponentials_are_right_to_four_digits_and_limited():
    logits = np.linspace(-60, 60, 10_001, dtype=np.float32)
    expected = np.exp(-logits.clip(-40, 40))
    np.testing.assert_allclose(exponentials(logits), expected, rtol=1e-4)
