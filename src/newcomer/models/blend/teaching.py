"""Teaching the ranker, by a softmax over each rehearsal's shortlist."""

from dataclasses import astuple, replace

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Mask
from newcomer.core.progress import progress
from newcomer.models.blend.panel import Layout
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.rehearsals import Rehearsals

_BATCH, _RATE, _WARM_UP, _WEIGHT_DECAY = 64, 0.01, 20, 0.3
# Without noise, the network tells the few items of a small catalog apart by their exact traits.
_PERSONAL_NOISE, _COMMON_NOISE, _NOISE_ROWS = 0.15, 0.4, 256
_NEVER = -1e4


def taught(
    start: Ranker,
    layout: Layout,
    rehearsals: Rehearsals,
    steps: int,
    rng: np.random.Generator,
    deaf_to: Mask | bool = False,
) -> Ranker:
    heard = torch.from_numpy(np.ones(len(layout.names), np.float32) - deaf_to)
    features, context, gains, allowed = map(torch.from_numpy, rehearsals)
    tensors = [torch.from_numpy(part) for part in astuple(start)]
    ranker, learned = Ranker(*tensors), [tensor.requires_grad_() for tensor in tensors[1:]]
    spreads = [_PERSONAL_NOISE] * len(layout.personal) + [_COMMON_NOISE] * len(layout.common)
    spreads[-1] = 0
    noise = torch.from_numpy(rng.normal(0, spreads, (_NOISE_ROWS, *features.shape[1:]))).float()
    optimiser = torch.optim.AdamW(learned, weight_decay=_WEIGHT_DECAY)
    with progress("Teaching the ranker", steps) as bar:
        for step in range(steps):
            pace = min(1, (step + 1) / _WARM_UP, 2 * (1 - step / steps))
            optimiser.param_groups[0]["lr"] = _RATE * pace
            rows, draws = (rng.integers(len(pool), size=_BATCH) for pool in (features, noise))
            logits = ranker(features[rows] * heard, context[rows], noise[draws] * heard)
            optimiser.zero_grad()
            _loss(logits, gains[rows], allowed[rows]).backward()
            optimiser.step()
            bar.update()
    learner = Ranker(*(tensor.detach().numpy() for tensor in tensors))
    return replace(learner, first=learner.first * heard.numpy()[:, np.newaxis])


def seconded(ranker: Ranker, rehearsals: Rehearsals, slow: Mask) -> Ranker:
    """With a second opinion from the `slow` inputs, which the ranker was deaf to.

    Only one fold has heard them, which is too few people to teach a network. So they get one weight
    each, beside a scale for the ranker and a level for the unplaced items that they do not know.
    """
    rows = np.flatnonzero(
        rehearsals.features[..., slow].any(axis=(1, 2)) & (rehearsals.context[:, 1] > 0)
    )
    features, context, gains, allowed = (part[rows] for part in rehearsals)
    inputs = np.append(np.flatnonzero(slow), -1)
    opinions = np.dstack([ranker(features.astype("f4"), context), features[..., inputs]])
    lessons = [torch.from_numpy(part) for part in (opinions, gains, allowed)]
    mix = torch.eye(1, opinions.shape[2])[0].requires_grad_()
    optimiser = torch.optim.LBFGS([mix], line_search_fn="strong_wolfe")

    def loss() -> float:
        optimiser.zero_grad()
        mean = _loss(lessons[0] @ mix, *lessons[1:]) / lessons[1].sum().clamp(min=1)
        mean.backward()
        return mean.item()

    optimiser.step(loss)
    scale, *given = mix.detach().numpy()
    weights = scale * ranker.weights
    weights[0, inputs] += given
    return replace(ranker, weights=weights, last=scale * ranker.last)


def _loss(logits: Tensor, gains: Tensor, allowed: Tensor) -> Tensor:
    return (-gains * logits.masked_fill(~allowed, _NEVER).log_softmax(1)).sum()
