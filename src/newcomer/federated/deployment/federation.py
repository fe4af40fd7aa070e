"""Real nodes as a `Federation`: drawing their clients, checking their sums, and adding them up."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.stored import Stored
from newcomer.federated.deployment.messages import (
    NodeFaultError,
    Registration,
    RunConfig,
    TaskMessage,
    TaskReply,
    ValidateMessage,
    ValidateReply,
    shapes_of,
)
from newcomer.federated.deployment.pool import NodePool, NodeTask
from newcomer.federated.deployment.status import RunStatus, note
from newcomer.federated.engine.client import UpdateBounds
from newcomer.federated.engine.messages import TaskRequest, TaskResult, as_arrays, as_tensors
from newcomer.federated.engine.simulator import sample_evenly
from newcomer.federated.models.base import CLIP, FederatedScorer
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


class RemoteFederation:
    """The same `Server` trains with real nodes as with the simulator."""

    def __init__(
        self, pool: NodePool, config: RunConfig, sampler: ClientSampler, status: RunStatus
    ) -> None:
        self._pool, self._config, self._sampler, self._status = pool, config, sampler, status
        self._shapes: dict[str, dict[str, tuple[int, ...]]] = {}
        pool.on_connect(NodeTask(lambda _: config, self._register))

    @property
    def population(self) -> int:
        return self._sampler.population

    def members(self) -> list[str]:
        """The nodes that are connected, or have been."""
        mailboxes, known = self._pool.link.mailboxes, self._sampler.budgets
        return [name for name, mailbox in mailboxes.items() if mailbox.connection or name in known]

    def ask(self, request: TaskRequest) -> TaskResult:
        budgets, nodes = self._sampler.budgets, self._pool.link.mailboxes
        samples = self._sampler.draw([node for node in nodes if node in budgets], request.share)
        totals, shared = self._zeros(request), as_arrays(request.shared)
        link = self._pool.link
        link.largest_update = max(link.largest_update, sum(t.nbytes for t in totals.values()))

        def message(node: str) -> TaskMessage | None:
            # A node that adds noise draws its own clients, in secret.
            if node not in samples or not (len(samples[node][1]) or budgets[node]):
                return None
            timing = request.share, request.round, request.progress
            return TaskMessage(request.task, shared, *timing, *samples[node], self._status.turnout)

        def read(node: str, reply: bytes) -> tuple[TaskReply, Arrays]:
            claims, sums = TaskReply.decode(reply)
            if sums or claims != TaskReply():
                noisy = budgets[node] is not None
                asked = len(self._sampler.turns[node] if noisy else samples[node][1])
                check_update(claims, sums, totals, self._bounds(request, noisy), asked, noisy=noisy)
            return claims, sums

        task = NodeTask(message, read)
        replies = self._pool.gather(task).values()
        self._status.turnout = f"{len(task.done)} of {len(nodes)} nodes answered"
        for _, sums in replies:
            for name, values in sums.items():
                totals[name] += values
        return TaskResult(
            as_tensors(totals),
            weight=sum(claims.weight for claims, _ in replies),
            loss=sum(claims.loss for claims, _ in replies),
            clients=sum(claims.clients for claims, _ in replies),
            bytes=sum(claims.bytes for claims, _ in replies),
        )

    def validate(self, done: int, scorer: FederatedScorer) -> ValidateReply:
        """Over the nodes that are at hand. The ε is that of the one that has spent most."""
        message = ValidateMessage(done, scorer.without_placing())
        task = NodeTask(lambda _: message, lambda _, reply: ValidateReply.decode(reply)[0])
        metrics = self._pool.gather(task, quorum=0).values()
        return ValidateReply.model_construct(
            total=sum(each.total for each in metrics),
            count=sum(each.count for each in metrics),
            spent=max((each.spent for each in metrics if each.spent is not None), default=None),
        )

    def _zeros(self, request: TaskRequest) -> Arrays:
        """In the shape of the sums that come up."""
        if request.task not in self._shapes:
            self._shapes[request.task] = shapes_of(self._config.dry_run().ask(request).sums)
        return {name: np.zeros(shape, "f4") for name, shape in self._shapes[request.task].items()}

    def _bounds(self, request: TaskRequest, noisy: bool) -> UpdateBounds:
        is_short = noisy or self._config.model.epsilon is not None
        return UpdateBounds(CLIP, 1) if is_short else self._config.bounds(request.task)

    def _register(self, node: str, reply: bytes) -> None:
        registration, _ = Registration.decode(reply)
        self._sampler.register(node, registration.clients, registration.epsilon)
        noise = f"epsilon {registration.epsilon:g}" if registration.epsilon else "no noise"
        about = "about " if registration.epsilon else ""
        note(f"{node} has joined. Clients: {about}{registration.clients:,}, with {noise}.")


_ROUNDING = 1.001
# A vector of n standard normal numbers is longer than √n + 10 once in 10²¹ times.
_NOISE_MARGIN = 10


def check_update(
    claims: TaskReply,
    sums: Arrays,
    expected: Arrays,
    bounds: UpdateBounds,
    clients: int,
    *,
    noisy: bool,
) -> None:
    """Stops accidents, and bounds what a liar can do at once.

    `clients` is how many were asked. A `noisy` node keeps secret how many of them answered.
    """
    if sums.keys() != expected.keys():
        raise NodeFaultError("its update has the wrong keys")
    if shapes_of(sums) != shapes_of(expected) or any(s.dtype != "f4" for s in sums.values()):
        raise NodeFaultError("its update has the wrong shape or type")
    if not all(np.isfinite(values).all() for values in sums.values()):
        raise NodeFaultError("its update is not finite")
    least, most = (0, clients) if noisy else (claims.clients, claims.clients * bounds.weight)
    if claims.clients > clients or not least <= claims.weight <= most:
        raise NodeFaultError("it claims a weight that its clients cannot have")
    longest = bounds.length * claims.weight
    if noisy:
        numbers = sum(values.size for values in sums.values())
        longest = bounds.length * (clients + claims.noise * (math.sqrt(numbers) + _NOISE_MARGIN))
    length = math.sqrt(sum(np.square(values, dtype="f8").sum() for values in sums.values()))
    if length > longest * _ROUNDING:
        raise NodeFaultError("its update is longer than its clients' clipped updates can be")
