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
from newcomer.federated.privacy import NoiseOnServer, Privacy
from newcomer.federated.task import Clients


class Cohort:
    """In a `noisy` node, nothing about one user may change what another sends, or stop the node."""

    def __init__(self, local: Dataset, briefing: Briefing, name: str, *, noisy: bool) -> None:
        self.briefing, self.blueprint = briefing, Blueprint(briefing)
        if briefing.model.task == "rating" and local.scale is None and (noisy or len(local.users)):
            cure = "Add a `rating` column, or name yours with --column rating=NAME."
            raise InputError("the server trains on ratings, and this data has none", cure)
        events = briefing.public.feedback.events(translated(local, briefing.dataset, noisy=noisy))
        if not len(events.items):
            warn("Nobody here likes or rates an item, so this node only fetches the model.")
        dice = Dice.by_id(briefing.model.seed, local.users) if noisy else None
        if dice:
            lots = dice.to("hold-out").uniform()
        else:
            # By place: were it by id, the exact number of clients would tell the server of the ids.
            lots = np.random.default_rng([*os.fsencode(name)]).random(len(local.users))
        is_held_out, has_events = lots < briefing.hold_out, events.lengths > 0
        clients = np.flatnonzero(~is_held_out & has_events)
        validators = has_events & is_held_out if briefing.hold_out else has_events
        self.validators = events.take(np.flatnonzero(validators))
        self.users, self._events = Ids(tuple(local.users.take(clients))), events.take(clients)
        self._dice = dice and dice.take(clients)

    def answer(
        self, letter: Assignment, privacy: Privacy, memory: NodeMemory
    ) -> tuple[Report, NodeMemory]:
        """Where the node adds noise, secret coins pick the clients, and not the server."""
        clients, request = self._clients(letter.first, memory), letter.request()
        task = self.blueprint.tasks[letter.task]
        if isinstance(privacy, NoiseOnServer):
            asked = privacy.sample(request, clients.dice)
            report = answer(task, request, clients, asked, privacy, batched=False)
        else:
            asked = np.intersect1d(letter.asked, np.arange(len(clients)))
            report = answer(task, request, clients, asked, privacy)
        users, private = self.users if clients.private else Ids(), as_arrays(clients.private)
        return report, replace(memory, run=self.briefing.run, users=users, private=private)

    def _clients(self, first: int, memory: NodeMemory) -> Clients:
        """Those whom the memory knows from this run go on where they were."""
        seed, end = self.briefing.model.seed, first + len(self.users)
        dice = self._dice or Dice(Dice.each(seed, end).keys[first:])
        clients = Clients(self._events, dice).prepared_for(self.blueprint.tasks[TRAIN])
        if memory.run == self.briefing.run and memory.private:
            rows = memory.users.find(self.users)
            known = np.flatnonzero(rows != MISSING)
            kept = {name: torch.tensor(old[rows[known]]) for name, old in memory.private.items()}
            clients.keep(known, kept)
        return clients
