"""The server's side of training. It can reach clients only by `Request` and `Report`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median

import numpy as np
import torch

from newcomer.core.arrays import Floats
from newcomer.core.errors import InputError
from newcomer.federated.messages import TRAIN, Federation, Report, Request, Tensors, size_of
from newcomer.federated.traffic import Traffic
from newcomer.numeric.adam import Adam

# No sound run has a parameter this large, or ends with a loss this many times its first.
_LARGEST_PARAMETER, _LARGEST_RISE = 1e3, 5.0
_ROUNDS_COMPARED = 10


@dataclass(frozen=True)
class Schedule:
    """Without a `rate`, the server averages (FedAvg). With one, it takes Adam's steps (FedAdam).

    `penalties` are the L2 weights of parameters, for a loss summed over all clients.
    """

    rounds: int
    share: float
    rate: float | None
    penalties: Mapping[str, float] = field(default_factory=dict)


class Server:
    def __init__(self, federation: Federation) -> None:
        self._federation = federation
        self._shared: Tensors = {}
        self._adam = Adam()
        self.traffic = Traffic()

    @property
    def population(self) -> int:
        return self._federation.population

    @property
    def shared(self) -> dict[str, Floats]:
        return {name: values.numpy() for name, values in self._shared.items()}

    def publish(self, arrays: Mapping[str, Floats]) -> None:
        """Set what clients download. Whatever they send no update for stays as it is."""
        self._shared = self._shared | _tensors(arrays)

    def poll(self, task: str, given: Mapping[str, Floats] | None = None) -> dict[str, Floats]:
        """Ask every client once, and get the sums. They download `given`, or else the model."""
        report = self._ask(Request(task, self._shared if given is None else _tensors(given)))
        return {name: total.numpy() for name, total in report.sums.items()}

    def train(self, schedule: Schedule) -> Iterator[int]:
        """Algorithm 1, lines 2 to 10. Pauses after each round, and says how many are done."""
        losses = []
        for done in range(schedule.rounds):
            progress = done / schedule.rounds
            report = self._ask(Request(TRAIN, self._shared, schedule.share, done, progress))
            if report.weight:
                self._aggregate(report, schedule, progress)
                losses.append(report.loss / max(report.clients, 1))
            sizes = (self._shared[name].abs().max() for name in report.sums)
            if not all(size < _LARGEST_PARAMETER for size in sizes) or np.isnan(losses[-1:]).any():
                raise _diverged(f"in round {done + 1}")
            if done + 1 == schedule.rounds and _has_risen(losses):
                raise _diverged("and ended with a higher loss than it began with")
            yield done + 1

    def _aggregate(self, report: Report, schedule: Schedule, progress: float) -> None:
        """Equations 1 and 4: the weighted mean of the clients' updates."""
        if schedule.rate is None:
            means = {name: total / report.weight for name, total in report.sums.items()}
            self._shared = self._shared | {name: self._shared[name] - means[name] for name in means}
            return
        gradients = {
            name: (total * (self.population / report.weight)).add_(
                self._shared[name], alpha=schedule.penalties.get(name, 0.0)
            )
            for name, total in report.sums.items()
        }
        self._shared = self._adam.step(self._shared, gradients, schedule.rate * (1 - progress))

    def _ask(self, request: Request) -> Report:
        report = self._federation.ask(request)
        downloaded = report.clients * size_of(request.shared.values())
        self.traffic += Traffic(report.clients, downloaded, report.bytes)
        return report


def _tensors(arrays: Mapping[str, Floats]) -> Tensors:
    return {name: torch.tensor(values, dtype=torch.float32) for name, values in arrays.items()}


def _has_risen(losses: list[float]) -> bool:
    return bool(losses) and median(losses[-_ROUNDS_COMPARED:]) > _LARGEST_RISE * losses[0] > 0


def _diverged(when: str) -> InputError:
    cure = "Lower the setting learning_rate or, if noise is added, ask for less noise."
    return InputError(f"training diverged {when}", cure)
