import numpy as np
import pytest
import torch

from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.update import DenseDelta, LowRankDelta, SparseDelta
from newcomer.numeric.adam import Adam
from newcomer.numeric.padding import by_length
from newcomer.numeric.ridge import ridge_stack, ridge_steps


def forms():
    """Each form, with the whole table of each of three clients."""
    torch.manual_seed(0)
    left, right, values = torch.randn(3, 2, 7), torch.randn(3, 2, 4), torch.randn(3, 2, 4)
    rows, scattered = torch.tensor([[5, 1], [0, 0], [6, 5]]), torch.zeros(3, 7, 4)
    values[1, 1] = 0
    for client in range(3):
        for row, value in zip(rows[client], values[client], strict=True):
            scattered[client, row] += value
    whole = torch.einsum("cki,ckd->cid", left, right)
    return [
        (DenseDelta(whole), whole),
        (LowRankDelta(left, right), whole),
        (SparseDelta(7, rows, values), scattered),
    ]


@pytest.mark.parametrize(("part", "whole"), forms())
def test_every_form_has_the_norms_and_the_sum_of_its_whole_tables(part, whole):
    scales, total = torch.tensor([1.0, 0.5, 3.0]), torch.zeros(part.shape)
    part.add_to(total, scales)
    torch.testing.assert_close(total, (whole * scales[:, None, None]).sum(0))
    torch.testing.assert_close(part.norms(1), whole.abs().sum((1, 2)))
    torch.testing.assert_close(part.norms(2), whole.square().sum((1, 2)).sqrt())


def test_bytes_are_those_of_whole_tables_or_of_the_rows_with_their_numbers():
    assert [part.bytes() for part, _ in forms()] == [3 * 7 * 4 * 4, 3 * 7 * 4 * 4, 5 * (4 + 1) * 4]


def test_draws_are_uniform_and_independent_and_ignore_the_batch_and_the_padding():
    from scipy.stats import kstest

    rng = ClientRng.by_position(7, 2000)
    draws = rng.child("a").uniform(2, 3)
    assert kstest(draws.ravel(), "uniform").pvalue > 0.01
    columns = np.hstack([draws.reshape(2000, -1), rng.child("b").uniform(2)])
    assert np.abs(np.corrcoef(columns.T) - np.eye(8)).max() < 0.08
    assert np.array_equal(rng.take(np.array([5])).child("a").uniform(4, 9)[0, :2, :3], draws[5])


def test_adam_takes_pytorch_s_steps():
    parameter = torch.tensor([1.0, -2.0, 0.5], requires_grad=True)
    theirs, ours, values = torch.optim.Adam([parameter], 0.1), Adam(), {"x": np.array([1, -2, 0.5])}
    for _ in range(20):
        theirs.zero_grad()
        (parameter**4).sum().backward()
        theirs.step()
        values = ours.step(values, {"x": 4 * values["x"] ** 3}, 0.1)
    np.testing.assert_allclose(values["x"], parameter.detach(), atol=1e-5)


@pytest.mark.parametrize("rows", [2, 30])
def test_both_solvers_find_scikit_learn_s_ridge(rows):
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(3, rows, 5)).astype("f4"), rng.normal(size=(3, rows)).astype("f4")
    a[2] = 0
    expected = [Ridge(2.0, fit_intercept=False).fit(*pair).coef_ for pair in zip(a, b, strict=True)]
    np.testing.assert_allclose(ridge_stack(a, b, 2.0), expected, atol=1e-5)
    np.testing.assert_allclose(ridge_steps(a, b, 2.0, 12)[:, 0], expected, atol=1e-5)


def test_batches_hold_every_row_once_within_their_limits():
    lengths = np.random.default_rng(0).zipf(1.5, 500).clip(max=3000) - 1
    batches = list(by_length(lengths, 40, 1000))
    assert sorted(np.concatenate(batches)) == list(range(500))
    assert all(len(b) == 1 or (len(b) <= 40 and len(b) * lengths[b].max() <= 1000) for b in batches)
