"""The model `private`: its settings, and how it shares out the budget."""

import math
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from newcomer.core.dataset import Dataset
from newcomer.core.errors import warn
from newcomer.core.memory import MemoryEstimate
from newcomer.core.progress import progress
from newcomer.federated.engine.client import Mechanism
from newcomer.federated.engine.server import Server
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.models.base import FederatedModel, FederatedScorer, PublicInfo, Rounds
from newcomer.federated.privacy.mechanisms import Gaussian, for_sums
from newcomer.training.run import CPU, PLAIN_RUN, Run

if TYPE_CHECKING:
    from newcomer.federated.models.private.sums import Plan

# Each sum's part of the budget. With fewer rounds, the last ones are left out.
_SHARES = {
    "ranking": {"counts": 14, "mix": 10, "pairs": 27, "factors": 24, "gram": 16, "segments": 9},
    "rating": {"counts": 16, "biases": 30, "mix": 10, "factors": 22, "gram": 18, "segments": 4},
}
_ROUNDS = 6
# With fewer users than this for each deviation of noise, no pattern of taste rises above it.
_USERS_A_DEVIATION = 1500
_ITEM_BYTES = 8000


class Private(FederatedModel):
    name = "private"
    places_new_items = True
    reads_user_attributes = True
    reads_text = True

    rounds: int = Field(_ROUNDS, ge=1, description="Sums to ask for; it has no use for more than 6")
    epsilon: float | None = Field(
        8.0, gt=0, description="The privacy budget of each user over the whole run; none: no noise"
    )

    @field_validator("rounds")
    @classmethod
    def _one_for_each_sum(cls, rounds: int) -> int:
        return min(rounds, _ROUNDS)

    @field_validator("share", "clip")
    @classmethod
    def _whole(cls, value: float | None) -> float | None:
        if value not in (None, 1):
            raise ValueError("every user adds a vector of length 1 to every sum, so leave it out")
        return value

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        """Each item's nearest by content, and its votes in the last sum."""
        return MemoryEstimate(_ITEM_BYTES * len(dataset.catalog), "List fewer items.")

    def local_tasks(self, public: PublicInfo) -> dict[str, SumTask]:
        return {name: task for name, task in self._plan(public)._asdict().items() if task.share}

    def train(self, public: PublicInfo, server: Server) -> Rounds:
        from newcomer.federated.models.private.training import Training

        if advice := self.too_few_users(server.population):
            warn(advice)
        scorer = Training(public, self._plan(public), server, self.seed).run()
        yield lambda: scorer

    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> FederatedScorer:
        if run.device != CPU:
            warn(f"{self.name} has no use for a GPU.")
        public = self.public(dataset)
        with progress(f"Training {self.name}", len(self.local_tasks(public)), "round") as bar:

            def after_a_sum(_: object) -> None:
                bar.update()

            server = Server(self.simulator(public, dataset), save=after_a_sum)
            return next(self.train(public, server))()

    def privacy(self, population: int) -> Mechanism:
        if self.epsilon is None:
            return Mechanism()
        return for_sums(self.epsilon, self.delta, self.trust, population)

    def guarantee(self) -> str:
        if self.epsilon is None:
            return super().guarantee()
        if self.trust == "nobody":
            return f"{super().guarantee()} Epsilon is for replacing one user's data by any other."
        return f"{super().guarantee()} Epsilon is for adding or removing one user."

    def too_few_users(self, users: int) -> str | None:
        """What to tell the owner before a run, if the noise will drown the users' tastes."""
        if not isinstance(privacy := self.privacy(users), Gaussian):
            return None
        needed = _USERS_A_DEVIATION * privacy.deviation_of(1, 1, users)
        if users >= needed:
            return None
        if self.trust == "nobody":
            # The noise itself grows with the root of the users.
            needed = needed**2 / max(users, 1)
        rounded = math.ceil(needed / 100) * 100
        return (
            f"About {users:,} users are too few for epsilon {self.epsilon:g}: the model will rest "
            f"on the items' content and a rough popularity. Tastes show from about {rounded:,} "
            "users, or with a larger epsilon."
        )

    def _plan(self, public: PublicInfo) -> "Plan":
        from newcomer.federated.models.private.sums import Plan

        shares = _SHARES[self.task]
        useful = [name for name in shares if name != "segments" or public.hashing.columns]
        return Plan.of(public, {name: shares[name] for name in useful[: self.rounds]})
