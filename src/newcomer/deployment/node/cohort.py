"""A node's users as the clients of one run."""

import os
from dataclasses import replace

import numpy as np
import torch

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.core.ids import MISSING, Ids
from newcomer.deployment.blueprint import Blueprint
from newcomer.deployment.letters import Assignment, Briefing
from newcomer.deployment.node.histories import translated
from newcomer.deployment.node.memory import NodeMemory
from newcomer.federated.dice import Dice
from newcomer.federated.messages import TRAIN, Report, as_arrays
from newcomer.federated.node import answer
from newcomer.federated.privacy import Privacy
from newcomer.federated.task import Clients


class Cohort:
    """The server hears how many clients there are, and picks the catalogue. So if the node is
    `noisy`, users with no event in it are counted too.
    """

    def __init__(self, local: Dataset, briefing: Briefing, name: str, *, noisy: bool) -> None:
        self.briefing, self.blueprint = briefing, Blueprint(briefing)
        events = briefing.public.feedback.events(translated(local, briefing.dataset))
        if not len(events.items) and briefing.model.task == "rating" and len(local.profiles.items):
            cure = "Add a `rating` column, or name yours with --column rating=NAME."
            raise InputError("the server trains on ratings, and this data has none", cure)
        if not len(events.items):
            warn("Nobody here likes or rates an item, so this node only fetches the model.")
        # By place: were it by id, the number of clients would tell the server of the ids.
        lots = np.random.default_rng([*os.fsencode(name)]).random(len(local.users))
        is_held_out, has_events = lots < briefing.hold_out, events.lengths > 0
        clients = np.flatnonzero(~is_held_out & (has_events | noisy))
        validators = has_events & is_held_out if briefing.hold_out else has_events
        self.validators = events.take(np.flatnonzero(validators))
        self.users, self._events = Ids(tuple(local.users.take(clients))), events.take(clients)

    def answer(
        self, letter: Assignment, privacy: Privacy, memory: NodeMemory, chance: float | None
    ) -> tuple[Report, NodeMemory]:
        """With a `chance`, secret coins pick the clients, and not the server."""
        clients, asked = self._clients(letter.first, memory), letter.asked
        if chance is not None:
            asked = privacy.sample(np.zeros(len(clients), int), chance, np.random.default_rng())
        asked = np.intersect1d(asked, np.flatnonzero(self._events.lengths))
        task = self.blueprint.tasks[letter.task]
        report = answer(task, letter.request(), clients, asked, privacy)
        users, private = self.users if clients.private else Ids(), as_arrays(clients.private)
        return report, replace(memory, run=self.briefing.run, users=users, private=private)

    def _clients(self, first: int, memory: NodeMemory) -> Clients:
        """Those whom the memory knows from this run go on where they were."""
        dice = Dice.each(self.briefing.model.seed, first + len(self.users))
        clients = Clients(self._events, Dice(dice.keys[first:]))
        clients = clients.prepared_for(self.blueprint.tasks[TRAIN])
        if memory.run == self.briefing.run and memory.private:
            rows = memory.users.find(self.users)
            known = np.flatnonzero(rows != MISSING)
            kept = {name: torch.tensor(old[rows[known]]) for name, old in memory.private.items()}
            clients.keep(known, kept)
        return clients
