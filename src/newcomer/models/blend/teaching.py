"""Teaching the ranker, by a softmax over each rehearsal's shortlist."""

from dataclasses import astuple

import numpy as np
import torch

from newcomer.core.progress import progress
from newcomer.models.blend.panel import Layout
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.rehearsals import Rehearsals

_BATCH, _RATE, _WARM_UP, _WEIGHT_DECAY = 64, 0.01, 20, 0.3
# Without noise, the network tells the few items of a small catalog apart by their exact traits.
_PERSONAL_NOISE, _COMMON_NOISE, _NOISE_ROWS = 0.15, 0.4, 256
_NEVER = -1e4


def taught(
    start: Ranker, layout: Layout, rehearsals: Rehearsals, steps: int, rng: np.random.Generator
) -> Ranker:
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
            logits = ranker(features[rows].float(), context[rows], noise[draws])
            chances = logits.masked_fill(~allowed[rows], _NEVER).log_softmax(1)
            optimiser.zero_grad()
            (-gains[rows] * chances).sum().backward()
            optimiser.step()
            bar.update()
    return Ranker(*(tensor.detach().numpy() for tensor in tensors))
