import pytest
import torch
from torch.nn import functional

from newcomer.training import losses

NEAR, FAR = 3 * torch.randn(2, 7, 5, generator=torch.Generator().manual_seed(0))


def cross_entropy(logits, label):
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))


def test_bpr_is_the_cross_entropy_of_the_difference():
    assert losses.bpr(NEAR, FAR) == pytest.approx(cross_entropy(NEAR - FAR, 1))


def test_hinge_is_pytorch_s_margin_loss():
    expected = functional.margin_ranking_loss(NEAR, FAR, torch.ones_like(NEAR), margin=0.7)
    assert losses.hinge(NEAR, FAR, 0.7) == pytest.approx(expected)


def test_negative_sampling_counts_each_negative():
    expected = cross_entropy(NEAR, 1) + 4 * cross_entropy(FAR, 0)
    assert losses.negative_sampling(NEAR, FAR, 4) == pytest.approx(expected)


def test_the_contrastive_loss_asks_for_the_diagonal():
    expected = functional.cross_entropy(NEAR @ FAR.T, torch.arange(7))
    assert losses.contrastive(NEAR, FAR) == pytest.approx(expected)


def test_softmax_is_a_weighted_cross_entropy():
    rows, wanted = torch.tensor([0, 0, 6]), torch.tensor([1, 4, 1])
    weights = torch.tensor([1.0, 2.0, 5.0])
    each = functional.cross_entropy(NEAR[rows], wanted, reduction="none")
    assert losses.softmax(NEAR, rows, wanted, weights) == pytest.approx(each @ weights / 8)
