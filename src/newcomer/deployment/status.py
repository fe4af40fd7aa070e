"""A run's progress, as either side shows it on standard error."""

import math
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from tqdm import tqdm

from newcomer.core.progress import progress
from newcomer.deployment.letters import Briefing
from newcomer.deployment.replies import Marks

if TYPE_CHECKING:
    from types import TracebackType


def note(text: str) -> None:
    tqdm.write(text, sys.stderr)


@dataclass
class Status:
    """A bar that moves with each round, and a line for the log whenever the model is validated."""

    sent: int = 0
    received: int = 0
    heard: str = ""
    _bar: "tqdm[NoReturn] | None" = None

    def __enter__(self) -> "Status":
        return self

    def __exit__(self, kind: object, error: object, trace: "TracebackType | None") -> None:
        if self._bar is not None:
            self._bar.close()

    def __str__(self) -> str:
        traffic = f"{self.sent / 1e6:,.1f} MB sent, {self.received / 1e6:,.1f} MB received"
        return f"{self.heard}, {traffic}".removeprefix(", ")

    def advance(self, briefing: Briefing, done: int) -> None:
        if self._bar is None:
            self._bar = progress(f"Training {briefing.name}", briefing.model.rounds, "round")
        self._bar.set_postfix_str(str(self), refresh=False)
        self._bar.update(done - self._bar.n)

    def validated(self, briefing: Briefing, done: int, marks: Marks) -> None:
        quality = "no validation"
        if marks.count:
            mean, is_rating = marks.total / marks.count, briefing.model.task == "rating"
            figure = f"RMSE {math.sqrt(mean):.4f}" if is_rating else f"NDCG@20 {mean:.4f}"
            users = "held-out" if briefing.hold_out else "training"
            quality = f"validation {figure} on {users} users"
        spent = "no noise" if marks.spent is None else f"epsilon spent {marks.spent:.2f}"
        note(f"Round {done} of {briefing.model.rounds}: {self}, {quality}, {spent}.")
