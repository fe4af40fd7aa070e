"""What a node lets out. Its owner decides that, and not the server."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from newcomer.core.errors import InputError, warn
from newcomer.federated.deployment.clients import NodeClients, NodeState
from newcomer.federated.deployment.messages import (
    RELEASE,
    Contribution,
    RunConfig,
    TaskMessage,
    shapes_of,
)
from newcomer.federated.deployment.protocol import Advertise
from newcomer.federated.engine.client import Mechanism
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.models.base import CLIP
from newcomer.federated.privacy.accountant import PrivacyLedger
from newcomer.federated.privacy.group import FEWEST_NODES, Group
from newcomer.federated.privacy.masks import digest
from newcomer.federated.privacy.mechanisms import Clipping, LocalGaussian, NodeGaussian

UNCOVERED = (
    "No epsilon holds for what this node sent earlier, without noise or with a release that added "
    "too little."
)


class Protection(NamedTuple):
    """The owner's choices. `fewest` is the least number of nodes that it will hide among."""

    epsilon: float | None
    trusts_server: bool = False
    fewest: int = FEWEST_NODES

    def relies_on(self, group: Group) -> bool:
        """Whether the node counts on its part being seen only in a sum."""
        return self.trusts_server or group.protects(self.fewest)


class PrivacyPolicy:
    def __init__(self, folder: Path, protection: Protection) -> None:
        self.folder, self.epsilon, self._protection = folder, protection.epsilon, protection
        self.state = NodeState.load(folder)
        if self.epsilon and self.state.ledger.has_leaked:
            warn(UNCOVERED)

    def check_group(self, group: Group) -> None:
        if not (self.epsilon or self._protection.relies_on(group)):
            needed = max(group.least_quorum, self._protection.fewest)
            cause = (
                f"the server could read this node's updates: its quorum is {group.quorum} of "
                f"{len(group)} nodes, and secure aggregation needs {needed}"
            )
            cure = "Ask for more nodes or a larger --quorum, or give --epsilon or --trust-server."
            raise InputError(cause, cure)

    def in_words(self, group: Group) -> str:
        if group.protects(self._protection.fewest):
            helpers = f"over {group.colluders} of them help" if group.colluders else "another helps"
            sums = f"sums over {group.quorum} or more of {len(group)} nodes"
            return f"The server can read only {sums}, unless {helpers} it."
        if self._protection.trusts_server:
            return "There are too few nodes to hide among, so the server is trusted."
        return "There are too few nodes to hide among, so this one adds all its own noise."

    def check_budget(self, run: str) -> None:
        """A run that it has paid for may go on to its end."""
        ledger = self.state.ledger
        if self.epsilon and not ledger.allows(self.epsilon, run):
            cause = f"the budget is used up: epsilon {ledger.spent():.2f} is spent"
            cure = "Give a larger --epsilon, which is the total for all runs of this node."
            raise InputError(cause, cure, self.folder)

    def spent(self) -> float | None:
        return self.state.ledger.spent() if self.epsilon else None

    def count(self, clients: NodeClients) -> int:
        """How many clients the server is told of."""
        if not self.epsilon:
            return len(clients.users)
        self.check_budget(clients.config.run)
        ledger = self.state.ledger.registered(self.epsilon, clients.config.run, len(clients.users))
        self._save(replace(self.state, ledger=ledger))
        return ledger.clients

    def quote(self, clients: NodeClients, asked: Advertise) -> tuple[float, float]:
        """The noise that its contribution will need from the group, and will have of its own."""
        if self.epsilon and self._key(clients.config, asked) == self.state.reply_key:
            return self.state.contribution.needs, self.state.contribution.adds
        charge = self._charge(clients.config, asked) if self.epsilon else None
        return self._split(clients.config, charge[1] if charge else 0.0)

    def contribution(self, clients: NodeClients, message: TaskMessage) -> Contribution:
        """Any charge for it is on the disk by now."""
        asked = Advertise(message.task, message.round, message.share)
        # A restarted server may draw other clients for a round. A noisy node draws its own.
        drawn = [] if self.epsilon else [len(clients.users), message.asked.tolist()]
        if (key := self._key(clients.config, asked, *drawn)) == self.state.reply_key:
            return self.state.contribution
        if not self.epsilon:
            contribution, state = self._without_noise(clients, message)
        elif charge := self._charge(clients.config, asked):
            contribution, state = self._with_noise(clients, message, *charge)
        else:
            if clients.config.is_paid(message.task):
                warn(f"The budget is used up, so round {message.round + 1} gets no update.")
            return Contribution()
        self._save(replace(state, reply_key=key, contribution=contribution))
        return contribution

    def _key(self, config: RunConfig, asked: Advertise, *drawn: object) -> str:
        """Another group could unmask the same round once more, and so is charged for anew."""
        relies = self.epsilon and self._protection.relies_on(config.group)
        terms = self.epsilon, config.group.digest if relies else None
        return digest(RELEASE, config.run, asked.task, asked.round, *terms, *drawn)

    def _charge(self, config: RunConfig, asked: Advertise) -> tuple[PrivacyLedger, float] | None:
        """The ledger after this round, and the round's noise, if there is room."""
        if asked.task not in config.tasks or not config.is_paid(asked.task):
            return None
        if isinstance(task := config.tasks[asked.task], SumTask):
            return self.state.ledger.charged_for_sum(task.share)
        if not 0 < asked.share <= 1:
            raise _not_this_model()
        ledger = self.state.ledger.charged(asked.share, max(config.model.rounds - asked.round, 1))
        return (ledger, ledger.releases[-1].noise) if ledger else None

    def _split(self, config: RunConfig, noise: float) -> tuple[float, float]:
        return (noise, 0.0) if self._protection.relies_on(config.group) else (0.0, noise)

    def _save(self, state: NodeState) -> None:
        state.save(self.folder)
        self.state = state

    def _without_noise(
        self, clients: NodeClients, message: TaskMessage
    ) -> tuple[Contribution, NodeState]:
        privacy: Mechanism = Clipping(clients.config.bounds(message.task).length)
        if clients.config.model.epsilon:  # Its users must not outweigh those of the noisy nodes.
            privacy = LocalGaussian(CLIP, 0.0)
        state = replace(self.state, ledger=replace(self.state.ledger, has_leaked=True))
        return clients.answer(message, privacy, state)

    def _with_noise(
        self, clients: NodeClients, message: TaskMessage, ledger: PrivacyLedger, noise: float
    ) -> tuple[Contribution, NodeState]:
        _check_download(clients.config, message)
        (needs, adds), chance = self._split(clients.config, noise), ledger.releases[-1].chance
        privacy = NodeGaussian(CLIP, adds * CLIP, chance * ledger.clients)
        state = replace(self.state, ledger=ledger)
        contribution, state = clients.answer(replace(message, share=chance), privacy, state)
        return replace(contribution, needs=needs, adds=adds), state


def _check_download(config: RunConfig, message: TaskMessage) -> None:
    """A table that was cut short would fail if, and only if, someone had seen a later item."""
    task, given = config.tasks[message.task], message.shared
    if not isinstance(task, SumTask):
        if shapes_of(given) != config.shared_shapes:
            raise _not_this_model()
        return
    if not all(each.dtype != np.float64 and np.isfinite(each).all() for each in given.values()):
        raise _not_this_model()
    try:
        task.shapes(given)
    except (KeyError, ValueError) as error:
        raise _not_this_model() from error


def _not_this_model() -> InputError:
    return InputError("the server sent a round that is not this model's", "Tell its owner.")
