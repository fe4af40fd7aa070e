import pytest
import torch

from newcomer.core.errors import InputError
from newcomer.models.graph.ginrec.model import GInRec
from newcomer.training.loop import train

SETTINGS = GInRec(steps=400, learning_rate=0.05, check_every=5, patience=3)


@pytest.mark.parametrize("averaged", [False, True])
def test_without_validation_it_finds_the_minimum(averaged):
    x = torch.zeros(1, requires_grad=True)
    train(SETTINGS, [x], lambda _: (x - 3).square().sum(), None, averaged=averaged)
    assert x.item() == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("averaged", [False, True])
def test_it_stops_early_and_goes_back_to_the_best_validation(averaged):
    x, seen = torch.zeros(1, requires_grad=True), []

    def validate():
        seen.append(x.item())
        return -abs(x.item() - 1)

    train(SETTINGS, [x], lambda _: (x - 3).square().sum(), validate, averaged=averaged)
    assert x.item() == min(seen, key=lambda value: abs(value - 1)) == seen[-4]


def test_divergence_is_reported():
    x = torch.ones(1, requires_grad=True)
    with pytest.raises(InputError, match="diverged"):
        train(SETTINGS, [x], lambda _: x.log().sum(), None)
