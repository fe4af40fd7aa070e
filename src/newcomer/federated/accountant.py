"""The least Gaussian noise that keeps a whole run within (ε, δ) for each user.

It accounts for a user who is replaced, which moves a sum by two clips at most. That covers one who
is added or removed too, since an absent user is one whose updates are all zero.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.federated.privacy import Gaussian, NoiseOnClients, NoiseOnServer

Trust = Literal["server", "nobody"]

# In multiples of the clip. The accountant is not reliable beyond them.
_LEAST_NOISE, MOST_NOISE = 0.05, 1e5
# Of ε, what the noisy count of the clients takes. It is added to the ε of the rounds, and not
# composed with it, because the rounds are planned from that count.
COUNT_SHARE = 0.02
# The privacy loss is rounded up, to a grid of about this many steps to ε.
_GRID_STEPS = 3000


@dataclass(frozen=True)
class Releases(Stored):
    """Sums with `noise` clips of noise, in each of which a user is with this `chance`."""

    chance: float
    noise: float
    count: int


def calibrated(
    epsilon: float,
    delta: float,
    *,
    trust: Trust,
    clip: float,
    population: int,
    share: float,
    rounds: int,
) -> Gaussian:
    if trust == "server":
        noise = noise_multiplier(epsilon, delta, share, rounds)
        return NoiseOnServer(clip, noise * clip, share * population)
    # The server knows who takes part, so sampling hides nothing.
    turns = math.ceil(rounds * share)
    return NoiseOnClients(clip, noise_multiplier(epsilon, delta, 1.0, turns) * clip)


@cache
def noise_multiplier(
    epsilon: float, delta: float, chance: float, count: int, earlier: tuple[Releases, ...] = ()
) -> float:
    """For `count` releases with a user in each by `chance`, on top of the `earlier` ones."""
    from scipy.optimize import brentq

    @cache
    def excess(log_noise: float) -> float:
        found = spent([*earlier, Releases(chance, math.exp(log_noise), count)], delta)
        return math.log(min(found, 1e100) / epsilon + 1e-9)

    least, most = math.log(_LEAST_NOISE), math.log(MOST_NOISE)
    if excess(most) > 0:
        raise InputError(f"no noise can reach an epsilon of {epsilon:g}", "Raise epsilon or delta.")
    if excess(least) <= 0:
        return _LEAST_NOISE
    log_noise = brentq(excess, least, most, xtol=1e-4)
    while excess(log_noise) > 0:
        log_noise += 2e-4
    return math.exp(log_noise)


def spent(history: Sequence[Releases], delta: float) -> float:
    """ε, by the distribution of the privacy loss."""
    import dp_accounting as dp

    events = [
        dp.SelfComposedDpEvent(
            dp.PoissonSampledDpEvent(each.chance, dp.GaussianDpEvent(each.noise)), each.count
        )
        for each in history
    ]
    # It warns of each Rényi order that it leaves out.
    logging.getLogger("absl").setLevel(logging.ERROR)
    # Rényi accounting knows no replaced user, but is quick to say how fine a grid is needed.
    rough = dp.rdp.RdpAccountant().compose(dp.ComposedDpEvent(events)).get_epsilon(delta)
    grid = min(max(rough, 1e-3) / _GRID_STEPS, 100)
    accountant = dp.pld.PLDAccountant(dp.NeighboringRelation.REPLACE_ONE, grid)
    with np.errstate(over="ignore"):  # An ε in the hundreds may come out as infinite.
        return float(accountant.compose(dp.ComposedDpEvent(events)).get_epsilon(delta))
