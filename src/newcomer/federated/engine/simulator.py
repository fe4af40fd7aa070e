"""Every client in one process, behind the same messages that real machines exchange."""

from collections.abc import Mapping

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.federated.engine.client import Clients, LocalTask, Mechanism, run_clients
from newcomer.federated.engine.messages import TRAIN, NoisySum, SumRequest, TaskRequest, TaskResult
from newcomer.federated.engine.sums import SumTask


def sample_evenly(turns: Ints, share: float, rng: np.random.Generator) -> Ints:
    """The clients of a round without a budget: at random, among those with the fewest `turns`."""
    order = np.argsort(turns + rng.random(len(turns)))
    return np.sort(order[: max(round(len(turns) * share), 1)])


class Simulator:
    """A `Federation` in which the server is told that there are `population` clients."""

    def __init__(
        self,
        tasks: Mapping[str, LocalTask | SumTask],
        clients: Clients,
        privacy: Mechanism,
        seed: int,
        population: int,
    ) -> None:
        self.population, self._privacy = population, privacy
        self._tasks = {name: task for name, task in tasks.items() if isinstance(task, LocalTask)}
        self._sums = {name: task for name, task in tasks.items() if isinstance(task, SumTask)}
        self.clients = clients.prepared_for(self._tasks[TRAIN]) if self._tasks else clients
        self.latest_round = TaskRequest(TRAIN, {})
        self._turns = np.zeros(len(clients), np.int64)
        self._rng = np.random.default_rng(seed)

    def ask(self, request: TaskRequest) -> TaskResult:
        if request.task == TRAIN:
            self.latest_round = request
        if (asked := self._privacy.sample(request, self.clients.rng)) is None:
            asked = sample_evenly(self._turns, request.share, self._rng)
            self._turns[asked] += 1
        return run_clients(self._tasks[request.task], request, self.clients, asked, self._privacy)

    def add_up(self, request: SumRequest) -> NoisySum:
        task = self._sums[request.task]
        total = task.total(request.given, self.clients.profiles)
        return self._privacy.noisy_sum(total, task.share, len(self.clients))
