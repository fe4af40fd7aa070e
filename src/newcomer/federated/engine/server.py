"""The server's side of training. It can reach clients only by `TaskRequest` and `TaskResult`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.federated.engine.messages import (
    TRAIN,
    Federation,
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

    `penalties` are the L2 weights of parameters, for a loss summed over all clients.
    """

    rounds: int
    share: float
    rate: float | None
    penalties: Mapping[str, float] = field(default_factory=dict)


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


class Server:
    """One that has `resumed` repeats no poll and no round, and ends where it would have ended."""

    def __init__(self, federation: Federation, resumed: ServerState | None = None) -> None:
        self._federation, self._resumed = federation, resumed
        self._shared: Tensors = {}
        self._polls = dict(resumed.polls) if resumed else {}
        self._adam = Adam()
        self._losses: list[float] = []
        self.done = 0
        self.traffic = Traffic()

    @property
    def population(self) -> int:
        return self._federation.population

    @property
    def shared(self) -> dict[str, Floats]:
        return as_arrays(self._shared)

    @property
    def state(self) -> ServerState:
        moments = as_arrays(self._adam.means), as_arrays(self._adam.squares)
        losses = np.array(self._losses)
        return ServerState(self.done, self.shared, {**self._polls}, *moments, losses, self.traffic)

    def publish(self, arrays: Mapping[str, Floats]) -> None:
        """Set what clients download. Whatever they send no update for stays as it is."""
        self._shared = self._shared | as_tensors(arrays)

    def poll(self, task: str, given: Mapping[str, Floats] | None = None) -> dict[str, Floats]:
        """Ask every client once, and get the sums. They download `given`, or else the model."""
        if task not in self._polls:
            request = TaskRequest(task, self._shared if given is None else as_tensors(given))
            self._polls[task] = as_arrays(self._ask(request).sums)
        return self._polls[task]

    def train(self, schedule: RoundSchedule) -> Iterator[int]:
        """Algorithm 1, lines 2 to 10. Pauses after each round, and says how many are done."""
        if self._resumed:
            self._restore(self._resumed)
            yield self.done
        losses = self._losses
        for done in range(self.done, schedule.rounds):
            progress = done / schedule.rounds
            result = self._ask(TaskRequest(TRAIN, self._shared, schedule.share, done, progress))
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
        moments = as_tensors(state.means), as_tensors(state.squares)
        self._adam = Adam(self._adam.floor, len(self._losses), *moments)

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


def _has_risen(losses: list[float]) -> bool:
    return bool(losses) and median(losses[-_ROUNDS_COMPARED:]) > _LARGEST_RISE * losses[0] > 0


def _diverged(when: str) -> InputError:
    cure = "Lower the setting learning_rate or, if noise is added, ask for less noise."
    return InputError(f"training diverged {when}", cure)
