"""These names have moved."""

import numpy as np

from newcomer.core.arrays import Flags
from newcomer.core.profiles import Profiles
from newcomer.training.splits import Episodes as Questions
from newcomer.training.splits import cut_histories

__all__ = ["Questions", "random_share"]


def random_share(profiles: Profiles, share: float, rng: np.random.Generator) -> Flags:
    return cut_histories(profiles, share, rng=rng)
