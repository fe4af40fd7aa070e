"""A node's privacy budget, which covers all that it has ever sent, to any run."""

from dataclasses import dataclass, replace

from newcomer.core.stored import Stored
from newcomer.federated.accountant import Releases, noise_multiplier, spent

DELTA = 1e-6
# What is left beyond this share would buy nothing but noise.
_AS_GOOD_AS_SPENT = 0.99


@dataclass(frozen=True)
class Ledger(Stored):
    """The last of the `releases` goes on for `left` more rounds of `run`, within `epsilon`."""

    releases: tuple[Releases, ...] = ()
    run: str = ""
    epsilon: float = 0.0
    left: int = 0
    has_sent_bare: bool = False

    def spent(self) -> float:
        return spent(self.releases, DELTA)

    def allows(self, epsilon: float, run: str) -> bool:
        is_paid_for = (self.run, self.epsilon) == (run, epsilon)
        return is_paid_for or self.spent() < _AS_GOOD_AS_SPENT * epsilon

    def charged(self, epsilon: float, run: str, chance: float, rounds: int) -> "Ledger | None":
        """With one more release, or None if there is no room for it.

        A new run, or a new `epsilon`, spreads all that is left over the `rounds` to come. After
        that, nothing that the server says changes the chance, the noise or the count.
        """
        if (self.run, self.epsilon) == (run, epsilon):
            if not self.left:
                return None
            *earlier, last = self.releases
            releases = (*earlier, replace(last, count=last.count + 1))
            return replace(self, releases=releases, left=self.left - 1)
        if not self.allows(epsilon, run):
            return None
        noise = noise_multiplier(epsilon, DELTA, chance, rounds, self.releases)
        releases = (*self.releases, Releases(chance, noise, 1))
        return replace(self, releases=releases, run=run, epsilon=epsilon, left=rounds - 1)
