"""The privacy budget of a model that several runs have trained, each from the one before."""

from dataclasses import dataclass, field, replace

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.federated.privacy.accountant import COUNT_SHARE, DELTA, Releases, noise_multiplier

# What is left beyond this share would buy nothing but noise.
_AS_GOOD_AS_SPENT = 0.99


@dataclass(frozen=True)
class Spending(Stored):
    """`epsilon` and `delta` hold for all the runs together, for a user who was in each of them.

    The simulator's `releases` are composed, which costs less than their sum. The ε of its noisy
    counts is added, and so is that of each of the `federations`, whose nodes keep their own total.
    """

    epsilon: float = 0.0
    delta: float = 0.0
    counting: float = 0.0
    releases: tuple[Releases, ...] = ()
    federations: dict[str, float] = field(default_factory=dict)

    @property
    def next_delta(self) -> float:
        """What suits one more run in the simulator."""
        return self.delta if self.releases else self.delta + DELTA

    def left_of(self, epsilon: float) -> float:
        """What a run may spend if it is simply added to these."""
        if self.epsilon >= _AS_GOOD_AS_SPENT * epsilon:
            cause = f"the budget is used up: the earlier model has spent epsilon {self.epsilon:g}"
            raise InputError(cause, "Give a larger epsilon, which is the total for all its runs.")
        return epsilon - self.epsilon

    def cost_of_count(self, epsilon: float) -> float:
        return COUNT_SHARE * self.left_of(epsilon)

    def after_fit(
        self, epsilon: float, delta: float, chance: float, count: int, *, counted: bool
    ) -> "Spending":
        """With `count` more releases, which have the least noise that keeps within the totals."""
        counting = self.counting + counted * self.cost_of_count(epsilon)
        added, added_delta = (
            counting + sum(self.federations.values()),
            DELTA * len(self.federations),
        )
        if delta <= added_delta:
            cause = f"the earlier model has spent delta {self.delta:g}"
            raise InputError(cause, "Leave delta out, or give a larger one.")
        noise = noise_multiplier(epsilon - added, delta - added_delta, chance, count, self.releases)
        releases = (*self.releases, Releases(chance, noise, count))
        return Spending(epsilon, delta, counting, releases, self.federations)

    def after_federation(self, name: str, epsilon: float) -> "Spending":
        """`epsilon` is the largest of its nodes' totals, which cover their earlier runs too."""
        before = self.federations.get(name, 0.0)
        return replace(
            self,
            epsilon=self.epsilon + max(epsilon - before, 0),
            delta=self.delta + (0 if before else DELTA),
            federations=self.federations | {name: max(epsilon, before)},
        )


NOTHING_SPENT = Spending()
