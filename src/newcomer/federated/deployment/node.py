"""The side that holds some users' histories."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.federated.deployment.clients import NodeClients, locked, validate
from newcomer.federated.deployment.keys import NodeKey
from newcomer.federated.deployment.messages import (
    RELEASE,
    BudgetReply,
    Contribution,
    Hello,
    LogMessage,
    NodeInfo,
    OtherReleaseError,
    Refusal,
    Registration,
    Reply,
    RunConfig,
    ServerMessage,
    Shutdown,
    TaskMessage,
    ValidateMessage,
    printable,
)
from newcomer.federated.deployment.participant import Participant, RefusedStepError
from newcomer.federated.deployment.policy import PrivacyPolicy, Protection
from newcomer.federated.deployment.protocol import Advertise, Confirm, Contribute, Deal, Unmask
from newcomer.federated.deployment.status import RunStatus, Validation, note
from newcomer.federated.privacy.accountant import MOST_USERS
from newcomer.models import registry
from newcomer.recommender.recommender import Recommender

if TYPE_CHECKING:
    from newcomer.federated.deployment.flower.connection import ServerConnection


class FederatedNode:
    """A node's reply to each kind of message. This is all that a server can make it do.

    Its `outcome` is the model, or a failure that is to be raised once the server is told.
    """

    def __init__(
        self, local: Dataset, name: str, key: NodeKey, policy: PrivacyPolicy, out: Path
    ) -> None:
        self._local, self._name, self._key, self._out = local, name, key, out
        self._policy, self._status = policy, RunStatus()
        self._joined: tuple[NodeClients, Participant] | None = None
        self.outcome: Recommender | InputError | None = None

    def reply_to(self, payload: bytes) -> bytes:
        try:
            reply = self._reply(ServerMessage.decode(payload))
        except RefusedStepError as error:
            reply = Refusal(refusal=str(error)).encode()
        except OtherReleaseError as error:
            cause = f"the server runs {error}, and this node {RELEASE}"
            self.outcome = InputError(cause, "Install the same release on both.")
            reply = Reply().encode()
        self._status.received += len(payload)
        self._status.sent += len(reply)
        return reply

    def _reply(self, message: object) -> bytes:
        match message, self._joined:
            case Hello(group), _:
                group.name_of(self._key.private, self._key.authority)
                self._policy.check_group(group)
                self._policy.check_budget(run="")
                return self._info().encode()
            case RunConfig() as config, _:
                return self._register(config).encode()
            case Advertise() as asked, (clients, participant):
                return participant.advertise(asked, *self._policy.quote(clients, asked)).encode()
            case Deal() as deal, (_, participant):
                try:
                    return participant.deal(deal).encode()
                except ValueError as error:
                    raise RefusedStepError("it was shown keys that cannot be used") from error
            case Contribute(work) as asked, (clients, participant):
                return participant.contribute(asked, lambda: self._work(clients, work))
            case Confirm() as confirm, (_, participant):
                return participant.confirm(confirm).encode()
            case Unmask() as unmask, (_, participant):
                return participant.unmask(unmask).encode()
            case ValidateMessage() as validation, (clients, _):
                return BudgetReply(spent=self._validate(clients, validation).spent).encode()
            case Shutdown() as shutdown, (clients, _):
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

    def _work(self, clients: NodeClients, work: TaskMessage | ValidateMessage) -> Contribution:
        if isinstance(work, ValidateMessage):
            total, cases, _ = self._validate(clients, work)
            # Under a budget, the result stays here: it was not paid for.
            return (
                Contribution() if self._policy.epsilon else Contribution({}, (cases, total, 0, 0))
            )
        self._status.turnout = printable(work.turnout)
        self._status.advance(clients.config, work.round)
        return self._policy.contribution(clients, work)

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
        policy, epsilon = self._policy, self._policy.epsilon
        registry.check_installed(config.model)
        participant = Participant(self._key, config, policy.folder)
        policy.check_group(config.group)
        clients = NodeClients(self._local, config, self._name, noisy=epsilon is not None)
        count, self._joined = policy.count(clients), (clients, participant)
        sizes = f"Items: {len(config.dataset.catalog):,}, clients here: {len(clients.users):,}"
        note(f"Joined a run of {config.name}. {sizes}.\n{policy.in_words(config.group)}")
        return Registration(clients=count, epsilon=epsilon)

    def _validate(self, clients: NodeClients, validation: ValidateMessage) -> Validation:
        config, policy = clients.config, self._policy
        items = len(config.dataset.catalog)
        total, count = 0.0, 0
        # A server could send a scorer that fails if, and only if, someone has seen some item.
        with suppress(Exception) if policy.epsilon else nullcontext():
            total, count = validate(validation.scorer, clients.validators, config.model.task, items)
        metrics = Validation(total, count, policy.spent())
        self._status.validated(config, validation.round, metrics)
        return metrics


def run_node(
    local: Dataset, connection: "ServerConnection", protection: Protection, out: Path
) -> float | None:
    """Gives the ε that is spent, if there is a budget. `local` is then from `read_declared`."""
    if len(local.users) > MOST_USERS:
        raise InputError(f"a node holds {MOST_USERS:,} users at most", "Share them among several.")
    with locked(connection.folder):
        policy, key = PrivacyPolicy(connection.folder, protection), NodeKey.read(connection.key)
        node = FederatedNode(local, connection.key.name, key, policy, out)
        try:
            connection.serve(node.reply_to, lambda: node.outcome is not None)
        except KeyboardInterrupt:
            note("Stopped. The same command rejoins the run, and nothing is lost.")
            raise
    if isinstance(node.outcome, InputError):
        raise node.outcome
    return policy.spent()
