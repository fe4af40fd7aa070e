"""A node's privacy budget, which covers all that it has ever sent, to any run."""

from dataclasses import dataclass, replace

from newcomer.core.stored import Stored
from newcomer.deployment.replies import MOST_USERS
from newcomer.federated.accountant import COUNT_SHARE, Releases, noise_multiplier, spent
from newcomer.federated.privacy import noisy_count

DELTA = 1e-6
# What is left beyond this share would buy nothing but noise.
_AS_GOOD_AS_SPENT = 0.99


@dataclass(frozen=True)
class Ledger(Stored):
    """`run` was told of `clients`, within `epsilon`. All such counts together cost `counting`.

    The last of the `releases` goes on for `left` more rounds, which is None before a run's first.
    With `has_sent_bare`, something was sent that no budget covers.
    """

    releases: tuple[Releases, ...] = ()
    run: str = ""
    epsilon: float = 0.0
    left: int | None = None
    has_sent_bare: bool = False
    clients: int = 0
    counting: float = 0.0

    def spent(self) -> float:
        return self.counting + spent(self.releases, DELTA)

    def allows(self, epsilon: float, run: str) -> bool:
        is_paid_for = (self.run, self.epsilon) == (run, epsilon)
        return is_paid_for or self.spent() < _AS_GOOD_AS_SPENT * epsilon

    def enrolled(self, epsilon: float, run: str, clients: int) -> "Ledger":
        """With a noisy count of the clients. Asking again gives the same count, and is free."""
        if (self.run, self.epsilon) == (run, epsilon):
            return self
        cost = COUNT_SHARE * (epsilon - self.spent())
        count, counting = min(noisy_count(clients, cost), MOST_USERS), self.counting + cost
        return replace(self, run=run, epsilon=epsilon, left=None, clients=count, counting=counting)

    def charged(self, chance: float, rounds: int) -> "Ledger | None":
        """With one more release, or None if there is no room for it.

        The first one after enrolling spreads all that is left over the `rounds` to come. After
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
