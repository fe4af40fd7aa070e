"""The least Gaussian noise that keeps a whole run within (ε, δ) for each user."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.federated.privacy import Gaussian, NoiseOnClients, NoiseOnServer, cohort

Trust = Literal["server", "nobody"]

# In multiples of the clip. The accountant is not reliable beyond them.
_LEAST_NOISE, MOST_NOISE = 0.05, 1e5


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
        # One user more or less moves a sum by one clip at most.
        noise = noise_multiplier(epsilon, delta, share, rounds)
        return NoiseOnServer(clip, noise * clip, share * population)
    # The server knows who takes part, so sampling hides nothing. Any two updates differ by two
    # clips at most, and clients take turns evenly.
    turns = math.ceil(rounds * cohort(population, share) / max(population, 1))
    return NoiseOnClients(clip, noise_multiplier(epsilon, delta, 1.0, max(turns, 1)) * 2 * clip)


def noise_multiplier(
    epsilon: float, delta: float, chance: float, count: int, earlier: Sequence[Releases] = ()
) -> float:
    """For `count` releases with a user in each by `chance`, on top of the `earlier` ones."""
    from scipy.optimize import brentq

    def excess(log_noise: float) -> float:
        return spent([*earlier, Releases(chance, math.exp(log_noise), count)], delta) - epsilon

    least, most = math.log(_LEAST_NOISE), math.log(MOST_NOISE)
    if excess(least) <= 0:
        return _LEAST_NOISE
    if excess(most) > 0:
        raise InputError(f"no noise can reach an epsilon of {epsilon:g}", "Raise epsilon or delta.")
    return math.exp(brentq(excess, least, most, xtol=1e-4) + 2e-4)


def spent(history: Sequence[Releases], delta: float) -> float:
    """ε, by Rényi accounting."""
    import dp_accounting as dp

    # It warns of each Rényi order that it leaves out, which only makes ε more cautious.
    logging.getLogger("absl").setLevel(logging.ERROR)
    accountant = dp.rdp.RdpAccountant()
    for releases in history:
        release = dp.PoissonSampledDpEvent(releases.chance, dp.GaussianDpEvent(releases.noise))
        accountant.compose(release, releases.count)
    return float(accountant.get_epsilon(delta))
