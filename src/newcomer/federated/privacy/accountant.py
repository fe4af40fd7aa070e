"""The least Gaussian noise that keeps a whole run within (ε, δ) for each user.

It accounts for a user who is replaced, which moves a sum by two clips at most. That covers one who
is added or removed too, since an absent user is one whose updates are all zero. A `SumTask` that
hides who took part is accounted for a user who is added or removed, who moves it by one clip.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.federated.privacy.noise import noisy_count

# In multiples of the clip. The accountant is not reliable beyond them.
_LEAST_NOISE, MOST_NOISE = 0.05, 1e5
# Of ε, what the noisy count of the clients takes. It is added to the ε of the rounds, and not
# composed with it, because the rounds are planned from that count.
COUNT_SHARE = 0.02
# The privacy loss is rounded up, to a grid of about this many steps to ε.
_GRID_STEPS = 3000
_CLIPS_REPLACED = 2


@dataclass(frozen=True)
class Releases(Stored):
    """Sums with `noise` clips of noise, in each of which a user is with this `chance`."""

    chance: float
    noise: float
    count: int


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


def noise_for_sums(epsilon: float, delta: float, earlier: tuple[Releases, ...] = ()) -> float:
    """For one sum that takes the whole budget, and a user who is added or removed.

    Sums whose inverse variances add up to this one's are together exactly as private.
    """
    return noise_multiplier(epsilon, delta, 1.0, 1, earlier) / _CLIPS_REPLACED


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


DELTA, MOST_USERS = 1e-6, 10_000_000
# What is left beyond this share would buy nothing but noise.
_AS_GOOD_AS_SPENT = 0.99
_ROUNDING = 1e-9


@dataclass(frozen=True)
class PrivacyLedger(Stored):
    """A node's budget, which covers all that it has ever sent, to any run.

    `run` was told of `clients`, within `epsilon`. All such counts together cost `counting`.
    The last of the `releases` goes on for `left` more rounds, which is None before a run's first.
    In a run of sums, `whole` is the noise of one with all its budget, of which a share is `used`.
    With `has_leaked`, something was sent that no budget covers.
    """

    releases: tuple[Releases, ...] = ()
    run: str = ""
    epsilon: float = 0.0
    left: int | None = None
    has_leaked: bool = False
    clients: int = 0
    counting: float = 0.0
    whole: float = 0.0
    used: float = 0.0

    def spent(self) -> float:
        return self.counting + spent(self.releases, DELTA)

    def allows(self, epsilon: float, run: str) -> bool:
        is_paid_for = (self.run, self.epsilon) == (run, epsilon)
        return is_paid_for or self.spent() < _AS_GOOD_AS_SPENT * epsilon

    def registered(self, epsilon: float, run: str, clients: int) -> "PrivacyLedger":
        """With a noisy count of the clients. Asking again gives the same count, and is free."""
        if (self.run, self.epsilon) == (run, epsilon):
            return self
        cost = COUNT_SHARE * (epsilon - self.spent())
        count, counting = min(noisy_count(clients, cost), MOST_USERS), self.counting + cost
        return PrivacyLedger(self.releases, run, epsilon, None, self.has_leaked, count, counting)

    def charged_for_sum(self, share: float) -> "tuple[PrivacyLedger, float] | None":
        """With a sum that takes this share of the run's budget, and its noise, if there is room."""
        if self.used + share > 1 + _ROUNDING or (self.left is not None and not self.whole):
            return None
        whole = self.whole or noise_for_sums(self.epsilon - self.counting, DELTA, self.releases)
        used, earlier = self.used + share, self.releases[:-1] if self.whole else self.releases
        # The sums so far are together one Gaussian release, and are written as that of a
        # replaced user which costs the same.
        releases = (*earlier, Releases(1.0, _CLIPS_REPLACED * whole / math.sqrt(used), 1))
        ledger = replace(self, releases=releases, left=0, whole=whole, used=used)
        return ledger, whole / math.sqrt(share)

    def charged(self, chance: float, rounds: int) -> "PrivacyLedger | None":
        """With one more release, or None if there is no room for it.

        The first one after registering spreads all that is left over the `rounds` to come. After
        that, nothing that the server says changes the chance, the noise or the count.
        """
        if self.left is None:
            epsilon = self.epsilon - self.counting
            noise = noise_multiplier(epsilon, DELTA, chance, rounds, self.releases)
            releases = (*self.releases, Releases(chance, noise, 1))
            return replace(self, releases=releases, left=rounds - 1)
        if not self.left:
            return None
        *earlier, last = self.releases
        releases = (*earlier, replace(last, count=last.count + 1))
        return replace(self, releases=releases, left=self.left - 1)
