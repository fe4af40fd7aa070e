"""Every client in one process, behind the same messages that real machines exchange."""

from collections.abc import Mapping

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.federated.messages import TRAIN, Report, Request
from newcomer.federated.node import answer
from newcomer.federated.privacy import Gaussian, Privacy, by_turns
from newcomer.federated.task import Clients, LocalTask


class Simulator:
    """A `Federation` in which the server is told that there are `population` clients."""

    def __init__(
        self,
        tasks: Mapping[str, LocalTask],
        clients: Clients,
        privacy: Privacy,
        seed: int,
        population: int,
    ) -> None:
        self.population, self._tasks, self._privacy = population, tasks, privacy
        self._clients = clients.prepared_for(tasks[TRAIN])
        self._turns = np.zeros(len(clients), np.int64)
        self._rng = np.random.default_rng(seed)

    def __len__(self) -> int:
        return len(self._clients)

    def ask(self, request: Request) -> Report:
        if isinstance(self._privacy, Gaussian):
            asked = self._privacy.sample(request, self._clients.dice)
        else:
            asked = by_turns(self._turns, request.share, self._rng)
            self._turns[asked] += 1
        return answer(self._tasks[request.task], request, self._clients, asked, self._privacy)

    def ask_one(self, request: Request, client: int) -> Report:
        """One client's answer, as it reaches the server."""
        task, privacy = self._tasks[request.task], self._privacy.on_client()
        return answer(task, request, self._clients, np.array([client]), privacy)

    def items_of(self, client: int) -> Ints:
        """The truth that an audit compares the server's guesses with."""
        return self._clients.profiles.take(np.array([client])).items
