"""Real nodes as a `Federation`: drawing their clients, and checking the sum of their updates."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newcomer.core.arrays import Ints
from newcomer.core.errors import InputError, warn
from newcomer.core.stored import Stored
from newcomer.federated.deployment.aggregator import (
    NOISE_MARGIN,
    ROUNDING,
    Aggregator,
    Job,
    MaskedSum,
)
from newcomer.federated.deployment.messages import (
    BudgetReply,
    Registration,
    RunConfig,
    Shapes,
    TaskMessage,
    ValidateMessage,
    shaped,
    size_in,
)
from newcomer.federated.deployment.pool import NodePool, NodeTask
from newcomer.federated.deployment.protocol import Advertise
from newcomer.federated.deployment.status import RunStatus, Validation, note
from newcomer.federated.engine.client import UpdateBounds
from newcomer.federated.engine.messages import (
    NoisySum,
    SumRequest,
    TaskRequest,
    TaskResult,
    as_arrays,
    as_tensors,
)
from newcomer.federated.engine.simulator import sample_evenly
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.models.base import FederatedScorer
from newcomer.federated.privacy.accountant import COUNT_SHARE
from newcomer.federated.privacy.ring import WrongSumError
from newcomer.storage.packing import Arrays


@dataclass(eq=False)
class ClientSampler(Stored):
    """Draws each round's clients from the nodes, as the simulator would draw them.

    `turns` counts each client's rounds. `budgets` are the nodes' ε, or None without noise.
    `largest_epsilon` is over all times, and infinite once a node has had no budget.
    """

    generator: dict[str, Any]
    turns: dict[str, Ints] = field(default_factory=dict)
    budgets: dict[str, float | None] = field(default_factory=dict)
    largest_epsilon: float = 0.0

    @classmethod
    def empty(cls, seed: int) -> "ClientSampler":
        return cls(dict(np.random.default_rng(seed).bit_generator.state))

    @property
    def population(self) -> int:
        return sum(map(len, self.turns.values()))

    def register(self, node: str, clients: int, epsilon: float | None) -> None:
        """Clients who come late start level with the others, or they alone would be drawn."""
        if node not in self.turns or len(self.turns[node]) != clients:
            level = min((turns.min() for turns in self.turns.values() if len(turns)), default=0)
            self.turns[node] = np.full(clients, level, np.int64)
        self.budgets[node] = epsilon
        self.largest_epsilon = max(self.largest_epsilon, epsilon or np.inf)

    def draw(self, nodes: list[str], share: float) -> dict[str, tuple[int, Ints]]:
        """For each node, the place of its first client, and its clients that are drawn."""
        rng = np.random.default_rng()
        rng.bit_generator.state = self.generator
        everyone = np.concatenate([np.zeros(0, np.int64), *(self.turns[node] for node in nodes)])
        drawn = sample_evenly(everyone, share, rng)
        self.generator = dict(rng.bit_generator.state)
        samples, first = {}, 0
        for node in nodes:
            start, end = np.searchsorted(drawn, [first, first + len(self.turns[node])])
            samples[node] = first, drawn[start:end] - first
            self.turns[node][drawn[start:end] - first] += 1
            first += len(self.turns[node])
        return samples


# Is shown each task's sum as the server gets it.
Observer = Callable[[str, Arrays], None]

_NOBODY = np.zeros(0, np.int64)
_MOST_LOST = 3
# A noisy count is this many scales of its noise too low once in 10¹³ times.
_COUNT_MARGIN = 30


class RemoteFederation:
    """The same `Server` trains with real nodes as with the simulator."""

    def __init__(
        self,
        pool: NodePool,
        config: RunConfig,
        sampler: ClientSampler,
        status: RunStatus,
        pending: Path,
        observer: Observer | None = None,
    ) -> None:
        self._pool, self._config, self._sampler, self._status = pool, config, sampler, status
        self._aggregator, self._observer = Aggregator(pool, config, pending), observer
        self._shapes: dict[str, Shapes] = {}
        self._checkpoint, self._lost = pending.parent, 0
        pool.on_connect(NodeTask(lambda _: config, self._register))

    @property
    def population(self) -> int:
        return self._sampler.population

    def members(self) -> list[str]:
        """The nodes that are connected, or have been."""
        mailboxes, known = self._pool.link.mailboxes, self._sampler.budgets
        return [name for name, mailbox in mailboxes.items() if mailbox.connection or name in known]

    def ask(self, request: TaskRequest) -> TaskResult:
        nodes = [node for node in self._pool.link.mailboxes if node in self._sampler.budgets]
        samples = self._sampler.draw(nodes, request.share)
        asked = Advertise(request.task, request.round, request.share)
        noisy, tallies = self._sum(asked, as_arrays(request.shared), samples, request.progress)
        weight, loss, clients, size = tallies
        return TaskResult(as_tensors(noisy.values), weight, loss, round(clients), round(size))

    def add_up(self, request: SumRequest) -> NoisySum:
        return self._sum(Advertise(request.task, request.round, 1.0), request.given, {})[0]

    def validate(self, done: int, scorer: FederatedScorer) -> Validation:
        """Where there are budgets, all that comes back is the most that a node has spent."""
        message = ValidateMessage(done, scorer.without_placing())
        if any(self._sampler.budgets.values()):
            task = NodeTask(lambda _: message, lambda _, reply: BudgetReply.decode(reply)[0].spent)
            spent = self._pool.gather(task, quorum=0, wanted=self._config.group.quorum).values()
            return Validation(spent=max(filter(None, spent), default=0.0))
        asked = Advertise(message.task, done, 1.0)
        job = Job(asked, lambda _: message, 0, UpdateBounds(0, 1), clients=lambda _: 0)
        try:
            (cases, total, *_), _ = self._aggregator.unmasked(self._aggregator.masked(job))
        except WrongSumError as error:
            warn(f"The validation after round {done} is lost: {error}.")
            return Validation()
        return Validation(max(total, 0), max(cases, 0))

    def _sum(
        self,
        asked: Advertise,
        shared: Arrays,
        samples: dict[str, tuple[int, Ints]],
        progress: float = 0.0,
    ) -> tuple[NoisySum, list[float]]:
        """With its tallies. A round that is lost gives zeros, with no weight and infinite noise."""
        if asked.task not in self._shapes:
            self._shapes[asked.task] = self._config.sum_shapes(asked.task, shared)
        shapes, bounds = self._shapes[asked.task], self._config.bounds(asked.task)

        def work(node: str) -> TaskMessage:
            timing, sample = (asked.share, asked.round, progress), samples.get(node, (0, _NOBODY))
            return TaskMessage(asked.task, shared, *timing, *sample, self._status.turnout)

        def clients(nodes: Collection[str]) -> float:
            return sum(self._most_clients(node, work(node)) for node in nodes)

        masked = self._aggregator.masked(Job(asked, work, size_in(shapes), bounds, clients))
        self._status.turnout = f"{len(masked.uploads)} of {len(self._config.group)} nodes answered"
        try:
            tallies, numbers = self._aggregator.unmasked(masked)
            check_sum(tallies, numbers, masked, bounds)
            self._check_paid_for(asked.task, masked)
            self._lost, deviation = 0, masked.deviation
        except WrongSumError as error:
            self._lose(asked, error)
            tallies, numbers, deviation = [0.0] * 4, np.zeros(masked.ring.numbers), math.inf
        sums = shaped(numbers, shapes)
        if self._observer:
            self._observer(asked.task, sums)
        return NoisySum(sums, deviation), tallies

    def _is_sum_task(self, task: str) -> bool:
        return isinstance(self._config.tasks[task], SumTask)

    def _most_clients(self, node: str, work: TaskMessage) -> float:
        """A node with a budget draws its clients in secret, and may have more than it said."""
        registered = len(self._sampler.turns[node])
        if epsilon := self._sampler.budgets[node]:
            return registered + _COUNT_MARGIN / (COUNT_SHARE * epsilon)
        return registered if self._is_sum_task(work.task) else len(work.asked)

    def _check_paid_for(self, task: str, masked: MaskedSum) -> None:
        """A node that cannot pay sends zeros and asks for no noise. Other tasks then weigh 0."""
        have_budgets = all(map(self._sampler.budgets.get, masked.uploads))
        if self._is_sum_task(task) and have_budgets and not masked.deviation:
            raise WrongSumError("no node has budget for it")

    def _lose(self, asked: Advertise, error: WrongSumError) -> None:
        if self._is_sum_task(asked.task) and not asked.round:
            cause = f"the first sum ({asked.task}) is lost, and all others build on it: {error}"
            cure = (
                "If nodes were away, give this command again when they are back. If not, revoke "
                f"the node that is at fault, and remove {self._checkpoint} to start afresh with "
                "the budget that is left."
            )
            raise InputError(cause, cure)
        self._lost += 1
        warn(f"Round {asked.round + 1} ({asked.task}) is lost: {error}.")
        if self._lost == _MOST_LOST:
            cure = (
                "See the warnings. Revoke the node that is at fault, and give this command again."
            )
            raise InputError(f"{_MOST_LOST} rounds in a row gave no sound sum", cure)

    def _register(self, node: str, reply: bytes) -> None:
        registration, _ = Registration.decode(reply)
        self._sampler.register(node, registration.clients, registration.epsilon)
        noise = f"epsilon {registration.epsilon:g}" if registration.epsilon else "no noise"
        about = "about " if registration.epsilon else ""
        note(f"{node} has joined. Clients: {about}{registration.clients:,}, with {noise}.")


def check_sum(
    tallies: list[float], numbers: NDArray[np.float64], masked: MaskedSum, bounds: UpdateBounds
) -> None:
    """No single update can be seen, so this alone bounds what a liar can do in a round.

    With noise, it is a secret how many clients took part.
    """
    (weight, _, answered, _), clients = tallies, masked.clients
    if min(tallies) < 0 or answered > clients or weight > clients * bounds.weight:
        raise WrongSumError("its sum claims a weight that the clients cannot have")
    root = math.sqrt(len(numbers))
    longest = bounds.length * (clients * bounds.weight if masked.deviation else weight or clients)
    longest += (
        masked.deviation * (root + NOISE_MARGIN) + len(masked.uploads) * masked.ring.step * root
    )
    if np.linalg.norm(numbers) > longest * ROUNDING:
        raise WrongSumError("its sum is longer than the clients' clipped updates can be")
