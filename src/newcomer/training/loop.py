"""The training loop, and Adam with early stopping and checkpoints on top of it."""

import math
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, distributed

from newcomer.core.errors import InputError
from newcomer.core.progress import progress
from newcomer.training.run import PLAIN_RUN, GradientModel, ProcessGroup, Run, TrainState

# The running average reaches back over about this share of the steps so far.
_AVERAGED_SHARE = 0.1
# Adam's first steps are full-sized whatever the gradient, and would undo a good start.
_WARM_UP_STEPS = 10
_MOMENTS = ("exp_avg", "exp_avg_sq")


def minimise(
    optimiser: torch.optim.Optimizer,
    loss_of: Callable[[int], Tensor],
    steps: range,
    description: str,
    *,
    pace: Callable[[int], float] = lambda _: 1,
    until: Callable[[int], bool] = lambda _: False,
    batches: int = 1,
    group: ProcessGroup = PLAIN_RUN.group,
) -> None:
    """Descend the `loss_of` batch 0, 1 and so on.

    `pace` scales the learning rate and `until` may stop. Both get the step's number, from 1.
    A step takes the mean over so many `batches`, which the processes share out. If a batch depends
    on its number alone, the result is the same for any number of processes.
    """
    # Decayed weights and shut gates get so tiny that arithmetic on them is many times slower.
    torch.set_flush_denormal(True)
    try:
        with progress(description, steps.stop) as bar:
            bar.update(steps.start)
            for step in steps:
                optimiser.zero_grad()
                for batch in range(group.rank, batches, group.size):
                    _finite(loss_of(step * batches + batch) / batches).backward()
                for part in optimiser.param_groups:
                    part["lr"] = optimiser.defaults["lr"] * pace(step + 1)
                    if group.size > 1:
                        _sum_gradients(part["params"])
                optimiser.step()
                bar.update()
                if until(step + 1):
                    break
    finally:
        torch.set_flush_denormal(False)


def train(
    settings: GradientModel,
    parameters: Sequence[Tensor],
    loss_of: Callable[[int], Tensor],
    validate: Callable[[], float] | None,
    *,
    averaged: bool = True,
    batches: int = 1,
    run: Run = PLAIN_RUN,
) -> None:
    """Minimise by Adam, and end where `validate` was highest.

    If `averaged`, what is validated and left is a running average of the parameters. It smooths
    as a falling learning rate would, without knowing when training will stop.
    """
    group, values = run.group, [parameter.detach() for parameter in parameters]
    if group.size > 1:
        for tensor in values:
            distributed.broadcast(tensor, 0)
    means, best = ([tensor.clone() for tensor in values] for _ in range(2))
    moments = {name: [torch.zeros_like(tensor) for tensor in values] for name in _MOMENTS}
    tensors = {"parameters": values, "means": means, "best": best, **moments}
    start = group.broadcast(run.checkpointer.last) or TrainState(0, 0, -math.inf, 0, {})
    for name, arrays in start.arrays.items():
        _assign(tensors[name], [torch.tensor(array) for array in arrays])
    optimiser = torch.optim.Adam(parameters, settings.learning_rate, fused=True)
    for n, parameter in enumerate(parameters):
        optimiser.state[parameter] = {name: moments[name][n] for name in _MOMENTS}
        optimiser.state[parameter]["step"] = torch.tensor(float(start.step))
    began, best_quality, stale = (
        time.process_time() - start.seconds,
        start.best_quality,
        start.stale,
    )

    def is_done(step: int) -> bool:
        nonlocal best_quality, stale
        if averaged:
            for mean, tensor in zip(means, values, strict=True):
                mean.lerp_(tensor, 1 / (1 + _AVERAGED_SHARE * (step - 1)))
        seconds, limit = time.process_time() - began, settings.seconds
        last = step == settings.steps or bool(limit and group.broadcast(lambda: seconds > limit))
        if last or (validate and step % settings.check_every == 0):
            offered, stale = means if averaged else values, stale + 1
            _point(parameters, offered)
            quality = group.broadcast(validate) if validate else 0.0
            _point(parameters, values)
            if quality > best_quality:
                best_quality, stale = quality, 0
                _assign(best, offered)
        if last or stale >= settings.patience:
            return True
        if group.is_first and run.checkpointer.is_due():
            kept = {name: [t.numpy(force=True).copy() for t in of] for name, of in tensors.items()}
            run.checkpointer.keep(TrainState(step, seconds, best_quality, stale, kept))
        return False

    minimise(
        optimiser,
        loss_of,
        range(start.step, settings.steps if stale < settings.patience else start.step),
        f"Training {settings.name}",
        pace=lambda step: min(step / _WARM_UP_STEPS, 1),
        until=is_done,
        batches=batches,
        group=group,
    )
    _assign(values, [*map(_finite, best)])


def _sum_gradients(parameters: Sequence[Tensor]) -> None:
    for parameter in parameters:
        if parameter.grad is None:  # This process had no batch.
            parameter.grad = torch.zeros_like(parameter)
    for sent in [distributed.all_reduce(each.grad, async_op=True) for each in parameters]:
        sent.wait()


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise InputError("training diverged", "Lower the setting learning_rate.")
    return values


def _assign(tensors: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(value)


def _point(parameters: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """As `_assign`, but the parameters share the values' memory."""
    for parameter, value in zip(parameters, values, strict=True):
        parameter.data = value
