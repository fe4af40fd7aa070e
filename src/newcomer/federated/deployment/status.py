"""A run's progress, as either side shows it on standard error: in lines, which suit a log too."""

import math
import sys
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from newcomer.federated.deployment.messages import RunConfig

_QUIET_SECONDS = 10


def note(text: str) -> None:
    sys.stderr.write(f"{text}\n")


class Validation(NamedTuple):
    """The `total` over some `cases` of squared errors or NDCGs, and the ε that is spent."""

    total: float = 0
    cases: float = 0
    spent: float | None = None


@dataclass
class RunStatus:
    """There is a line whenever the model is validated, and between those if rounds are slow."""

    sent: int = 0
    received: int = 0
    turnout: str = ""
    _shown_at: float = field(default_factory=time.monotonic)

    def advance(self, config: RunConfig, done: int) -> None:
        if done and time.monotonic() > self._shown_at + _QUIET_SECONDS:
            self._show(config, done)

    def validated(self, config: RunConfig, done: int, metrics: Validation) -> None:
        quality = "no validation"
        if metrics.cases:
            mean, is_rating = metrics.total / metrics.cases, config.model.task == "rating"
            figure = f"RMSE {math.sqrt(mean):.4f}" if is_rating else f"NDCG@20 {mean:.4f}"
            users = "held-out" if config.hold_out else "training"
            quality = f"validation {figure} on {users} users"
        spent = "no noise" if metrics.spent is None else f"epsilon spent {metrics.spent:.2f}"
        self._show(config, done, quality, spent)

    def _show(self, config: RunConfig, done: int, *more: str) -> None:
        traffic = f"{self.sent / 1e6:,.1f} MB sent, {self.received / 1e6:,.1f} MB received"
        facts = ", ".join(filter(None, (self.turnout, traffic, *more)))
        note(f"Round {done} of {config.rounds}: {facts}.")
        self._shown_at = time.monotonic()
