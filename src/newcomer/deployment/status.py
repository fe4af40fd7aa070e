"""A run's progress, as either side shows it on standard error: in lines, which suit a log too."""

import math
import sys
import time
from dataclasses import dataclass, field

from newcomer.deployment.letters import Briefing
from newcomer.deployment.replies import Marks

_QUIET_SECONDS = 10


def note(text: str) -> None:
    sys.stderr.write(f"{text}\n")


@dataclass
class Status:
    """There is a line whenever the model is validated, and between those if rounds are slow."""

    sent: int = 0
    received: int = 0
    heard: str = ""
    _shown_at: float = field(default_factory=time.monotonic)

    def advance(self, briefing: Briefing, done: int) -> None:
        if done and time.monotonic() > self._shown_at + _QUIET_SECONDS:
            self._show(briefing, done)

    def validated(self, briefing: Briefing, done: int, marks: Marks) -> None:
        quality = "no validation"
        if marks.count:
            mean, is_rating = marks.total / marks.count, briefing.model.task == "rating"
            figure = f"RMSE {math.sqrt(mean):.4f}" if is_rating else f"NDCG@20 {mean:.4f}"
            users = "held-out" if briefing.hold_out else "training"
            quality = f"validation {figure} on {users} users"
        spent = "no noise" if marks.spent is None else f"epsilon spent {marks.spent:.2f}"
        self._show(briefing, done, quality, spent)

    def _show(self, briefing: Briefing, done: int, *more: str) -> None:
        traffic = f"{self.sent / 1e6:,.1f} MB sent, {self.received / 1e6:,.1f} MB received"
        facts = ", ".join(filter(None, (self.heard, traffic, *more)))
        note(f"Round {done} of {briefing.model.rounds}: {facts}.")
        self._shown_at = time.monotonic()
