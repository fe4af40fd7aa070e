"""The file from which a fit that was cut short goes on."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from newcomer.core.errors import note, warn
from newcomer.core.stored import Stored
from newcomer.storage import record_file
from newcomer.training.run import Checkpointer, Made, TrainState

SECONDS_BETWEEN = 60.0


@dataclass(frozen=True, eq=False)
class UnfinishedFit(Stored):
    """`job` is the hash of its data and settings."""

    job: str
    preprocessed: Any
    state: TrainState


class FileCheckpointer(Checkpointer):
    def __init__(self, path: Path, job: Callable[[], str]) -> None:
        self._path, self._job, self._kept_at = path, cache(job), time.monotonic()
        self._preprocessed: Any = None

    def preprocessed(self, make: Callable[[], Made]) -> Made:
        made: Made = make() if self._found is None else self._found.preprocessed
        self._preprocessed = made
        return made

    def last(self) -> TrainState | None:
        return None if self._found is None else self._found.state

    def is_due(self) -> bool:
        return time.monotonic() - self._kept_at >= SECONDS_BETWEEN

    def keep(self, state: TrainState) -> None:
        record_file.save(self._path, UnfinishedFit(self._job(), self._preprocessed, state))
        self._kept_at = time.monotonic()

    @cached_property
    def _found(self) -> UnfinishedFit | None:
        found = record_file.load(self._path, UnfinishedFit, "Delete it, to start the fit again.")
        if found is None:
            return None
        if found.job != self._job():
            warn(f"{self._path} is of a fit with other data or settings, so this one starts anew.")
            return None
        note(f"Going on after step {found.state.step:,}, from {self._path}.")
        return found
