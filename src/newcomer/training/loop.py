"""Adam with early stopping."""

import math
import time
from collections.abc import Callable, Sequence

import torch

from newcomer.core.errors import InputError
from newcomer.core.progress import progress
from newcomer.training.schedule import GradientModel


def train(
    settings: GradientModel,
    parameters: Sequence[torch.Tensor],
    next_loss: Callable[[], torch.Tensor],
    validate: Callable[[], float] | None,
) -> None:
    """Descend `next_loss`, and leave the parameters where `validate` was highest."""
    optimiser = torch.optim.Adam(parameters, settings.learning_rate)
    deadline = time.process_time() + (settings.seconds or math.inf)
    best_quality, best_state, stale = -math.inf, None, 0
    with progress(f"Training {settings.name}", settings.steps) as bar:
        for step in range(1, settings.steps + 1):
            optimiser.zero_grad()
            loss = next_loss()
            if not loss.isfinite():
                raise InputError("training diverged", "Lower the setting learning_rate.")
            loss.backward()
            optimiser.step()
            bar.update()
            last = step == settings.steps or time.process_time() > deadline
            if validate and (last or step % settings.check_every == 0):
                with torch.no_grad():
                    quality = validate()
                stale += 1
                if quality > best_quality:
                    best_quality, stale = quality, 0
                    best_state = [parameter.detach().clone() for parameter in parameters]
            if last or stale >= settings.patience:
                break
    for parameter, best in zip(parameters, best_state or [], strict=False):
        parameter.data.copy_(best)
