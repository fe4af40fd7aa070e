"""Adam with early stopping."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from newcomer.core.errors import InputError
from newcomer.core.progress import progress
from newcomer.training.crew import Crew
from newcomer.training.run import PLAIN_RUN, Headway, Run
from newcomer.training.schedule import GradientModel

# The running average reaches back over about this share of the steps so far.
_AVERAGED_SHARE = 0.1
# Adam's first steps are full-sized whatever the gradient, and would undo a good start.
_WARM_UP_STEPS = 10
_MOMENTS = ("exp_avg", "exp_avg_sq")


def train(
    settings: GradientModel,
    parameters: Sequence[Tensor],
    loss_of: Callable[[int], Tensor],
    validate: Callable[[], float] | None,
    *,
    averaged: bool = False,
    batches: int = 1,
    run: Run = PLAIN_RUN,
) -> None:
    """Descend the `loss_of` batch 0, 1 and so on, and end where `validate` was highest.

    If `averaged`, what is validated and left is a running average of the parameters. It smooths
    as a falling learning rate would, without knowing when training will stop.

    A step takes the mean over so many `batches`, which the crew shares out. If a batch depends on
    its number alone, the result is the same for any crew, and whether or not it was resumed.
    """
    crew = run.crew
    crew.copy_from_first(parameters)
    descent = Descent(settings, parameters, averaged=averaged)
    if headway := crew.from_first(run.keeper.last):
        descent.resume(headway)
    with progress(f"Training {settings.name}", settings.steps) as bar, _denormals_as_zero():
        bar.update(descent.step)
        while descent.stale < settings.patience:
            descent.descend(loss_of, batches, crew)
            bar.update()
            late = settings.seconds is not None and crew.from_first(descent.is_late)
            if late or descent.step == settings.steps:
                descent.check(validate, crew)
                break
            if validate and descent.step % settings.check_every == 0:
                descent.check(validate, crew)
            if crew.is_first and run.keeper.is_due():
                run.keeper.keep(descent.headway())
    descent.return_to_best()


class Descent:
    """The optimiser, the running average, and the best parameters so far."""

    def __init__(
        self, settings: GradientModel, parameters: Sequence[Tensor], *, averaged: bool
    ) -> None:
        self._settings, self._parameters, self._averaged = settings, parameters, averaged
        self._optimiser = torch.optim.Adam(parameters, settings.learning_rate, fused=True)
        self._means, self._best = _copies(parameters), _copies(parameters)
        self._began, self._best_quality = time.process_time(), -math.inf
        self.step = self.stale = 0

    def descend(self, loss_of: Callable[[int], Tensor], batches: int, crew: Crew) -> None:
        self._optimiser.zero_grad()
        for batch in range(crew.rank, batches, crew.size):
            loss = loss_of(self.step * batches + batch)
            if not loss.isfinite():
                raise _diverged()
            (loss / batches).backward()
        crew.add_up(map(_gradient, self._parameters))
        self.step += 1
        pace = min(self.step / _WARM_UP_STEPS, 1)
        self._optimiser.param_groups[0]["lr"] = self._settings.learning_rate * pace
        self._optimiser.step()
        if self._averaged:
            for mean, parameter in zip(self._means, self._parameters, strict=True):
                mean.lerp_(parameter.detach(), 1 / (1 + _AVERAGED_SHARE * (self.step - 1)))

    def check(self, validate: Callable[[], float] | None, crew: Crew) -> None:
        offered = self._means if self._averaged else self._parameters
        with torch.no_grad(), _standing_in(self._parameters, offered):
            quality = crew.from_first(validate) if validate else 0.0
        self.stale += 1
        if quality > self._best_quality:
            self._best_quality, self._best, self.stale = quality, _copies(offered), 0

    def is_late(self) -> bool:
        return time.process_time() - self._began > (self._settings.seconds or math.inf)

    def return_to_best(self) -> None:
        if not all(values.isfinite().all() for values in self._best):
            raise _diverged()
        for parameter, values in zip(self._parameters, self._best, strict=True):
            parameter.data.copy_(values)

    def headway(self) -> Headway:
        states = [self._optimiser.state[parameter] for parameter in self._parameters]
        tensors = self._tensors() | {name: [state[name] for state in states] for name in _MOMENTS}
        arrays = {name: [t.numpy(force=True).copy() for t in of] for name, of in tensors.items()}
        seconds = time.process_time() - self._began
        return Headway(self.step, seconds, self._best_quality, self.stale, arrays)

    def resume(self, headway: Headway) -> None:
        self.step, self.stale = headway.step, headway.stale
        self._best_quality, self._began = headway.best_quality, self._began - headway.seconds
        for name, tensors in self._tensors().items():
            for tensor, values in zip(tensors, headway.arrays[name], strict=True):
                tensor.data.copy_(torch.as_tensor(values))
        for n, parameter in enumerate(self._parameters):
            moments = {name: torch.tensor(headway.arrays[name][n]) for name in _MOMENTS}
            self._optimiser.state[parameter] = {"step": torch.tensor(float(self.step)), **moments}

    def _tensors(self) -> dict[str, Sequence[Tensor]]:
        return {"parameters": self._parameters, "means": self._means, "best": self._best}


def _gradient(parameter: Tensor) -> Tensor:
    """A process may have had no batch."""
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad


def _diverged() -> InputError:
    return InputError("training diverged", "Lower the setting learning_rate.")


def _copies(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


@contextmanager
def _standing_in(parameters: Sequence[Tensor], values: Sequence[Tensor]) -> Iterator[None]:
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
