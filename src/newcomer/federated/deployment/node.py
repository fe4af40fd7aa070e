"""The side that holds some users' histories."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.core.fingerprint import fingerprint
from newcomer.federated.deployment.clients import NodeClients, NodeState, locked, validate
from newcomer.federated.deployment.flower.connection import ServerConnection
from newcomer.federated.deployment.messages import (
    RELEASE,
    Hello,
    LogMessage,
    NodeInfo,
    OtherReleaseError,
    Registration,
    Reply,
    RunConfig,
    ServerMessage,
    Shutdown,
    TaskMessage,
    TaskReply,
    ValidateMessage,
    ValidateReply,
    printable,
    shapes_of,
)
from newcomer.federated.deployment.status import RunStatus, note
from newcomer.federated.engine.client import Mechanism
from newcomer.federated.engine.messages import TRAIN, TaskResult, as_arrays
from newcomer.federated.models.base import CLIP
from newcomer.federated.privacy.accountant import MOST_USERS
from newcomer.federated.privacy.mechanisms import CentralGaussian, Clipping, LocalGaussian
from newcomer.recommender.recommender import Recommender

UNCOVERED = (
    "No epsilon holds for what this node sent earlier, without noise or with a release that added "
    "too little."
)


class PrivacyPolicy:
    """What a node lets out. Its owner decides that, and not the server."""

    def __init__(self, folder: Path, epsilon: float | None) -> None:
        self.epsilon, self._folder = epsilon, folder
        self.state = NodeState.load(folder)
        if epsilon and self.state.ledger.has_leaked:
            warn(UNCOVERED)

    def check_budget(self, run: str) -> None:
        """A run that it has paid for may go on to its end."""
        ledger = self.state.ledger
        if self.epsilon and not ledger.allows(self.epsilon, run):
            cause = f"the budget is used up: epsilon {ledger.spent():.2f} is spent"
            cure = "Give a larger --epsilon, which is the total for all runs of this node."
            raise InputError(cause, cure, self._folder)

    def count(self, clients: NodeClients) -> int:
        """How many clients the server is told of."""
        if not self.epsilon:
            return len(clients.users)
        self.check_budget(clients.config.run)
        ledger = self.state.ledger.registered(self.epsilon, clients.config.run, len(clients.users))
        self._save(replace(self.state, ledger=ledger))
        return ledger.clients

    def reply(self, clients: NodeClients, message: TaskMessage) -> bytes:
        if self.epsilon and message.task != TRAIN:
            return TaskReply().encode()
        # A restarted server may draw other clients for a round. A noisy node draws its own.
        terms = [self.epsilon] if self.epsilon else [len(clients.users), message.asked]
        reply_key = fingerprint([RELEASE, clients.config.run, message.round, *terms])
        if message.task == TRAIN and reply_key == self.state.reply_key:
            return self.state.reply.tobytes()
        if self.epsilon:
            reply, state = self._with_noise(clients, message)
        else:
            reply, state = self._without_noise(clients, message)
        if message.task == TRAIN:
            state = replace(state, reply_key=reply_key, reply=np.frombuffer(reply, np.uint8))
        self._save(state)
        return reply

    def _save(self, state: NodeState) -> None:
        state.save(self._folder)
        self.state = state

    def _without_noise(self, clients: NodeClients, message: TaskMessage) -> tuple[bytes, NodeState]:
        privacy: Mechanism = Clipping(clients.config.bounds(message.task).length)
        if clients.config.model.epsilon:  # Its users must not outweigh those of the noisy nodes.
            privacy = LocalGaussian(CLIP, 0.0)
        state = replace(self.state, ledger=replace(self.state.ledger, has_leaked=True))
        result, state = clients.answer(message, privacy, state)
        return _encoded(result, 0.0), state

    def _with_noise(self, clients: NodeClients, message: TaskMessage) -> tuple[bytes, NodeState]:
        # A table that was cut short would fail if, and only if, someone had seen a later item.
        if shapes_of(message.shared) != clients.config.shared_shapes or not 0 < message.share <= 1:
            raise InputError("the server sent a round that is not this model's", "Tell its owner.")
        rounds = max(clients.config.model.rounds - message.round, 1)
        ledger = self.state.ledger.charged(message.share, rounds)
        if ledger is None:
            warn(f"The budget is used up, so round {message.round + 1} gets no update.")
            return TaskReply().encode(), self.state
        terms = ledger.releases[-1]
        # To its own users, a node is the server that they trust to add the noise.
        privacy = CentralGaussian(CLIP, terms.noise * CLIP, terms.chance * ledger.clients)
        state = replace(self.state, ledger=ledger)
        result, state = clients.answer(replace(message, share=terms.chance), privacy, state)
        return _encoded(result, terms.noise), state


def _encoded(result: TaskResult, noise: float) -> bytes:
    """Unchecked, so that it is the server that says what is wrong with a loss."""
    numbers = {name: value for name, value in vars(result).items() if name != "sums"}
    return TaskReply.model_construct(**numbers, noise=noise).encode(as_arrays(result.sums))


class FederatedNode:
    """A node's reply to each kind of message. This is all that a server can make it do.

    Its `outcome` is the model, or a failure that is to be raised once the server is told.
    """

    def __init__(self, local: Dataset, name: str, policy: PrivacyPolicy, out: Path) -> None:
        self._local, self._name, self._out = local, name, out
        self._policy, self._status = policy, RunStatus()
        self._clients: NodeClients | None = None
        self.outcome: Recommender | InputError | None = None

    def reply_to(self, payload: bytes) -> bytes:
        try:
            reply = self._reply(ServerMessage.decode(payload))
        except OtherReleaseError as error:
            cause = f"the server runs {error}, and this node {RELEASE}"
            self.outcome = InputError(cause, "Install the same release on both.")
            reply = Reply().encode()
        self._status.received += len(payload)
        self._status.sent += len(reply)
        return reply

    def _reply(self, message: object) -> bytes:
        match message, self._clients:
            case Hello(), _:
                self._policy.check_budget(run="")
                return self._info().encode()
            case RunConfig() as config, _:
                return self._register(config).encode()
            case TaskMessage() as task, NodeClients() as clients:
                self._status.turnout = printable(task.turnout)
                if task.task == TRAIN:
                    self._status.advance(clients.config, task.round)
                return self._policy.reply(clients, task)
            case ValidateMessage() as validation, NodeClients() as clients:
                return self._validate(clients, validation).encode()
            case Shutdown() as shutdown, NodeClients() as clients:
                self.outcome = shutdown.recommender(clients.config)
                self.outcome.save(self._out)
            case LogMessage(text, is_final=True), _:
                cause = f"the server has stopped, saying: {printable(text)}"
                self.outcome = InputError(cause, "Start this node again when that is mended.")
            case LogMessage(text), _:
                warn(f"The server says: {printable(text)}")
            case _:
                raise InputError("the server sent a message out of turn", "Tell its operator.")
        return Reply().encode()

    def _info(self) -> NodeInfo:
        """With a budget, `local` is from `read_declared`, and no user decides any of this."""
        local, epsilon = self._local, self._policy.epsilon
        columns = local.profiles.attributes.columns.items()
        return NodeInfo(
            users=0 if epsilon else len(local.users),
            columns={name: column.kind for name, column in columns if epsilon or column.cells},
            scale=(local.scale.low, local.scale.high) if local.scale else None,
            epsilon=epsilon,
        )

    def _register(self, config: RunConfig) -> Registration:
        epsilon = self._policy.epsilon
        self._clients = NodeClients(self._local, config, self._name, noisy=epsilon is not None)
        count = self._policy.count(self._clients)
        items, clients = len(config.dataset.catalog), len(self._clients.users)
        note(f"Joined a run of {config.name}. Items: {items:,}, clients here: {clients:,}.")
        return Registration(clients=count, epsilon=epsilon)

    def _validate(self, clients: NodeClients, validation: ValidateMessage) -> ValidateReply:
        """Under a budget, the result stays here: it was not paid for."""
        config, policy = clients.config, self._policy
        items = len(config.dataset.catalog)
        total, count = 0.0, 0
        # A server could send a scorer that fails if, and only if, someone has seen some item.
        with suppress(Exception) if policy.epsilon else nullcontext():
            total, count = validate(validation.scorer, clients.validators, config.model.task, items)
        spent = policy.state.ledger.spent() if policy.epsilon else None
        metrics = ValidateReply.model_construct(total=total, count=float(count), spent=spent)
        self._status.validated(config, validation.done, metrics)
        return ValidateReply(spent=spent) if policy.epsilon else metrics


def run_node(
    local: Dataset, connection: ServerConnection, epsilon: float | None, out: Path
) -> float | None:
    """Gives the ε that is spent, if there is a budget. `local` is then from `read_declared`."""
    if len(local.users) > MOST_USERS:
        raise InputError(f"a node holds {MOST_USERS:,} users at most", "Share them among several.")
    with locked(connection.folder):
        policy = PrivacyPolicy(connection.folder, epsilon)
        node = FederatedNode(local, connection.key.name, policy, out)
        try:
            connection.serve(node.reply_to, lambda: node.outcome is not None)
        except KeyboardInterrupt:
            note("Stopped. The same command rejoins the run, and nothing is lost.")
            raise
    if isinstance(node.outcome, InputError):
        raise node.outcome
    return policy.state.ledger.spent() if epsilon else None
