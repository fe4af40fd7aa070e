"""Every client in one process, behind the same messages that real machines exchange."""

from collections.abc import Mapping

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.profiles import Profiles
from newcomer.federated.dice import Dice
from newcomer.federated.messages import TRAIN, Report, Request
from newcomer.federated.node import answer
from newcomer.federated.privacy import Privacy
from newcomer.federated.task import Clients, LocalTask


class Simulator:
    """A `Federation` with a client for each profile."""

    def __init__(
        self, tasks: Mapping[str, LocalTask], profiles: Profiles, privacy: Privacy, seed: int
    ) -> None:
        self.population = len(profiles)
        self._tasks, self._privacy = tasks, privacy
        self._clients = Clients(profiles, Dice.each(seed, len(profiles))).prepared_for(tasks[TRAIN])
        self._turns = np.zeros(len(profiles), np.int64)
        self._rng = np.random.default_rng(seed)

    def ask(self, request: Request) -> Report:
        asked = self._privacy.sample(self._turns, request.share, self._rng)
        self._turns[asked] += 1
        return answer(self._tasks[request.task], request, self._clients, asked, self._privacy)

    def ask_one(self, request: Request, client: int) -> Report:
        """One client's answer, as it reaches the server."""
        task, privacy = self._tasks[request.task], self._privacy.on_client()
        return answer(task, request, self._clients, np.array([client]), privacy)

    def items_of(self, client: int) -> Ints:
        """The truth that an audit compares the server's guesses with."""
        return self._clients.profiles.take(np.array([client])).items
