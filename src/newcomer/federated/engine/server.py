"""The server's side of training. It can reach clients only through a `Federation`."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.federated.engine.messages import (
    TRAIN,
    Federation,
    NoisySum,
    SumRequest,
    TaskRequest,
    TaskResult,
    Tensors,
    Traffic,
    as_arrays,
    as_tensors,
    size_of,
)
from newcomer.numeric.adam import Adam

# No sound run has a parameter this large, or ends with a loss this many times its first.
_LARGEST_PARAMETER, _LARGEST_RISE = 1e3, 5.0
_ROUNDS_COMPARED = 10


@dataclass(frozen=True)
class RoundSchedule:
    """Without a `rate`, the server averages (FedAvg). With one, it takes Adam's steps (FedAdam).

    `penalties` are the L2 weights of parameters, for a loss summed over all clients. `download`
    gives what clients get of the shared parameters, which `LocalTask.received` reads.
    """

    rounds: int
    share: float
    rate: float | None
    penalties: Mapping[str, float] = field(default_factory=dict)
    download: Callable[[Tensors], Tensors] = dict
    optimizer: Adam = field(default_factory=Adam)


@dataclass(frozen=True, eq=False)
class ServerState(Stored):
    """All that a server has learnt in the rounds that are `done`."""

    done: int
    shared: dict[str, Floats]
    polls: dict[str, dict[str, Floats]]
    means: dict[str, Floats]
    squares: dict[str, Floats]
    losses: Floats
    traffic: Traffic
    deviations: dict[str, float] = field(default_factory=dict)


class Server:
    """One that has `resumed` asks nothing again, and ends where it would have ended.

    `save` is given the state around each poll and after each sum, as `train` pauses for neither.
    """

    def __init__(
        self,
        federation: Federation,
        resumed: ServerState | None = None,
        save: Callable[[ServerState], None] = lambda _: None,
    ) -> None:
        self._federation, self._resumed, self._save = federation, resumed, save
        self._deviations = dict(resumed.deviations) if resumed else {}
        self._shared: Tensors = {}
        self._polls = dict(resumed.polls) if resumed else {}
        self._adam = Adam()
        self._losses: list[float] = []
        self.done = len(self._deviations)
        self.traffic = resumed.traffic if resumed else Traffic()

    @property
    def population(self) -> int:
        return self._federation.population

    @property
    def shared(self) -> dict[str, Floats]:
        return as_arrays(self._shared)

    @property
    def state(self) -> ServerState:
        means, squares = as_arrays(self._adam.means), as_arrays(self._adam.squares)
        polls, losses, deviations = {**self._polls}, np.array(self._losses), {**self._deviations}
        return ServerState(
            self.done, self.shared, polls, means, squares, losses, self.traffic, deviations
        )

    def publish(self, arrays: Mapping[str, Floats]) -> None:
        """Set what clients download. Whatever they send no update for stays as it is."""
        self._shared = self._shared | as_tensors(arrays)

    def poll(self, task: str, given: Mapping[str, Floats] | None = None) -> dict[str, Floats]:
        """Ask every client once, and get the sums. They download `given`, or else the model."""
        if task not in self._polls:
            request = TaskRequest(task, self._shared if given is None else as_tensors(given))
            self._save(self.state)
            self._polls[task] = as_arrays(self._ask(request).sums)
            self._save(self.state)
        return self._polls[task]

    def sum(self, task: str, given: Mapping[str, Floats] | None = None) -> NoisySum:
        """One round, in which every client downloads `given` and adds to the sum of a `SumTask`."""
        if task not in self._polls:
            sent = {name: _as_sent(values) for name, values in (given or {}).items()}
            noisy, clients = (
                self._federation.add_up(SumRequest(task, sent, self.done)),
                self.population,
            )
            self._polls[task], self._deviations[task] = noisy.values, noisy.deviation
            sizes = size_of(sent.values()), size_of(noisy.values.values())
            self.traffic += Traffic(clients, *(clients * size for size in sizes))
            self.done += 1
            self._save(self.state)
        values = {name: total.copy() for name, total in self._polls[task].items()}
        return NoisySum(values, self._deviations[task])

    def train(self, schedule: RoundSchedule) -> Iterator[int]:
        """Algorithm 1, lines 2 to 10. Pauses after each round, and says how many are done."""
        self._adam = deepcopy(schedule.optimizer)
        if self._resumed and self._resumed.done:
            self._restore(self._resumed)
            yield self.done
        losses = self._losses
        for done in range(self.done, schedule.rounds):
            progress = done / schedule.rounds
            download = schedule.download(self._shared)
            result = self._ask(TaskRequest(TRAIN, download, schedule.share, done, progress))
            if result.weight:
                self._apply(result, schedule, progress)
                losses.append(result.loss / max(result.clients, 1))
            sizes = (self._shared[name].abs().max() for name in result.sums)
            if not all(size < _LARGEST_PARAMETER for size in sizes) or np.isnan(losses[-1:]).any():
                raise _diverged(f"in round {done + 1}")
            if done + 1 == schedule.rounds and _has_risen(losses):
                raise _diverged("and ended with a higher loss than it began with")
            self.done = done + 1
            yield self.done

    def _restore(self, state: ServerState) -> None:
        self.done, self.traffic, self._losses = state.done, state.traffic, state.losses.tolist()
        self._shared = as_tensors(state.shared)
        means, squares = as_tensors(state.means), as_tensors(state.squares)
        self._adam = replace(self._adam, taken=len(self._losses), means=means, squares=squares)

    def _apply(self, result: TaskResult, schedule: RoundSchedule, progress: float) -> None:
        """Equations 1 and 4: the weighted mean of the clients' updates."""
        if schedule.rate is None:
            means = {name: total / result.weight for name, total in result.sums.items()}
            self._shared = self._shared | {name: self._shared[name] - means[name] for name in means}
            return
        gradients = {
            name: (total * (self.population / result.weight)).add_(
                self._shared[name], alpha=schedule.penalties.get(name, 0.0)
            )
            for name, total in result.sums.items()
        }
        self._shared = self._adam.step(self._shared, gradients, schedule.rate * (1 - progress))

    def _ask(self, request: TaskRequest) -> TaskResult:
        result = self._federation.ask(request)
        downloaded = result.clients * size_of(request.shared.values())
        self.traffic += Traffic(result.clients, downloaded, result.bytes)
        return result


def _as_sent(values: Floats) -> Floats:
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def _has_risen(losses: list[float]) -> bool:
    return bool(losses) and median(losses[-_ROUNDS_COMPARED:]) > _LARGEST_RISE * losses[0] > 0


def _diverged(when: str) -> InputError:
    cure = "Lower the setting learning_rate or, if noise is added, ask for less noise."
    return InputError(f"training diverged {when}", cure)
