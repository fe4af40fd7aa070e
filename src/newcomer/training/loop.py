"""Adam with early stopping."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from newcomer.core.errors import InputError
from newcomer.core.progress import progress
from newcomer.training.schedule import GradientModel

# The running average reaches back over about this share of the steps so far.
_AVERAGED_SHARE = 0.1
# Adam's first steps are full-sized whatever the gradient, and would undo a good start.
_WARM_UP_STEPS = 10


def train(
    settings: GradientModel,
    parameters: Sequence[torch.Tensor],
    next_loss: Callable[[], torch.Tensor],
    validate: Callable[[], float] | None,
    *,
    averaged: bool = False,
) -> None:
    """Descend `next_loss`. Leave the parameters where `validate` was highest.

    If `averaged`, what is validated and left is a running average of the parameters. It smooths
    as a falling learning rate would, without knowing when training will stop.
    """
    optimiser = torch.optim.Adam(parameters, settings.learning_rate, fused=True)
    deadline = time.process_time() + (settings.seconds or math.inf)
    current, best = _copies(parameters), _copies(parameters)
    best_quality, stale = -math.inf, 0
    with progress(f"Training {settings.name}", settings.steps) as bar, _denormals_as_zero():
        for step in range(1, settings.steps + 1):
            for group in optimiser.param_groups:
                group["lr"] = settings.learning_rate * min(step / _WARM_UP_STEPS, 1)
            _descend(optimiser, next_loss)
            if averaged:
                for mean, parameter in zip(current, parameters, strict=True):
                    mean.lerp_(parameter.detach(), 1 / (1 + _AVERAGED_SHARE * (step - 1)))
            bar.update()
            last = step == settings.steps or time.process_time() > deadline
            if last or (validate and step % settings.check_every == 0):
                with torch.no_grad(), _standing_in(parameters, current if averaged else parameters):
                    quality, stale = validate() if validate else 0.0, stale + 1
                    if quality > best_quality:
                        best_quality, best, stale = quality, _copies(parameters), 0
            if last or stale >= settings.patience:
                break
    if not all(values.isfinite().all() for values in best):
        raise _diverged()
    for parameter, values in zip(parameters, best, strict=True):
        parameter.data.copy_(values)


def _descend(optimiser: torch.optim.Optimizer, next_loss: Callable[[], torch.Tensor]) -> None:
    optimiser.zero_grad()
    loss = next_loss()
    if not loss.isfinite():
        raise _diverged()
    loss.backward()
    optimiser.step()


def _diverged() -> InputError:
    return InputError("training diverged", "Lower the setting learning_rate.")


def _copies(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


@contextmanager
def _standing_in(
    parameters: Sequence[torch.Tensor], values: Sequence[torch.Tensor]
) -> Iterator[None]:
    own = [parameter.data for parameter in parameters]
    for parameter, value in zip(parameters, values, strict=True):
        parameter.data = value.data
    yield
    for parameter, value in zip(parameters, own, strict=True):
        parameter.data = value


@contextmanager
def _denormals_as_zero() -> Iterator[None]:
    """Decayed weights and shut gates get so tiny that arithmetic on them is many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
