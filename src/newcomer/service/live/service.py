"""The served models and their store, kept up with other replicas by tasks in the background."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sql

from newcomer.core.errors import InputError
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.model_file import ModelFile
from newcomer.service.live.served_model import ServedModel
from newcomer.service.live.state import ServingState
from newcomer.service.live.steps import WrittenSteps
from newcomer.service.reporting.log import EXPIRY_SECONDS, FLUSH_SECONDS, ListLog
from newcomer.service.store import schema
from newcomer.service.store.database import UnavailableError, default_state
from newcomer.service.store.store import Store
from newcomer.service.store.transaction import Transaction

log = logging.getLogger(__name__)

_POLL_SECONDS, _STATISTICS_SECONDS, _SCRUB_SECONDS = 0.2, 1, 2
# A database that takes this long to say what is new is as good as away.
_SILENT_SECONDS = 5


class Service:
    """`versus` is a second model, for a test. Workers share what they have `written`."""

    def __init__(
        self,
        model: Path,
        database: str | None,
        versus: Path | None = None,
        written: WrittenSteps | None = None,
    ) -> None:
        # The models come first, so that a wrong path leaves no database behind.
        files = {name: ModelFile(path) for name, path in (("a", model), ("b", versus)) if path}
        self.database = database or default_state(model)
        self.store, self.encoder = Store(self.database), Encoder()
        try:
            self.served = {
                name: ServedModel(name, f, self.store, self.encoder) for name, f in files.items()
            }
            self.lists = ListLog(self.store, test=versus.name if versus else None)
        except UnavailableError as error:
            raise InputError(str(error), "Start again once it is back.") from error
        self._written = written
        self._is_away, self._heard = False, time.monotonic()
        # The step of the last forgetting that has left the store's log, and the tries since.
        self._scrubbed, self._blocked_scrubs = -1, 0
        self._tasks: list[tuple[float, Callable[[], object]]] = []
        self._last_tasks: list[Callable[[], object]] = []
        self.every(_POLL_SECONDS, self._follow_people, at_stop=True)
        self.every(_POLL_SECONDS, partial(self.catch_up, schema.items))
        for arm in self.served.values():
            self.every(_POLL_SECONDS, arm.follow_file)
            self.every(_STATISTICS_SECONDS, arm.follow_statistics, at_stop=True)
            self.every(_STATISTICS_SECONDS, arm.complete_statistics)
            self._last_tasks.append(partial(arm.follow_file, at_once=True))
        self.every(FLUSH_SECONDS, self.lists.flush, at_stop=True)
        self.every(EXPIRY_SECONDS, self.lists.expire)
        self.every(_SCRUB_SECONDS, self.scrub, at_stop=True)

    @property
    def state(self) -> ServingState:
        return self.served["a"].state

    @property
    def refusal(self) -> str | None:
        return next((arm.refusal for arm in self.served.values() if arm.refusal), None)

    @property
    def database_is_up(self) -> bool:
        return not self._is_away and time.monotonic() - self._heard < _SILENT_SECONDS

    def problems(self) -> list[str]:
        """Why the service is degraded. The causes, which may name files, are in the log."""
        unwritable = any(arm.rewrite_failure for arm in self.served.values())
        found = {
            "The database is away, so writes fail.": not self.database_is_up,
            "The last write failed. The log says why.": self.store.write_failure,
            "The model file was replaced by an unusable one. The log says why.": self.refusal,
            "The model file holds forgotten users, and cannot be written.": unwritable,
            # One try can fail for a long write of our own.
            "A reader keeps forgotten users in SQLite's files.": self._blocked_scrubs > 1,
        }
        return [problem for problem, is_there in found.items() if is_there]

    @contextmanager
    def writing(self, journal: sql.Table = schema.people) -> Iterator[Transaction]:
        """A transaction, after which the next list has what was written, on every worker."""
        with self.store.writing() as transaction:
            yield transaction
        if not (entries := transaction.appended):
            self.catch_up(journal)
            return
        if self._written:
            self._written.publish(journal, "committed", transaction.step)
        for arm in self.served.values():
            arm.latest().followers[journal].take(entries, transaction.began_at)
        if self._written:
            self._written.publish(journal, "answered", transaction.step)

    def catch_up(self, journal: sql.Table) -> None:
        for arm in self.served.values():
            arm.latest().followers[journal].catch_up()

    def step_in(self, journal: sql.Table) -> int:
        """Up to which it counts in every list."""
        return min(arm.state.followers[journal].step for arm in self.served.values())

    def scrub(self) -> None:
        if (step := self.state.people.last_forgetting) > self._scrubbed:
            if self.store.scrub():
                self._scrubbed, self._blocked_scrubs = step, 0
            elif step:
                self._blocked_scrubs += 1

    def every(self, seconds: float, task: Callable[[], object], *, at_stop: bool = False) -> None:
        """Repeat a task on its own thread while `following`, and perhaps once more after it."""
        self._tasks.append((seconds, task))
        self._last_tasks += [task] * at_stop

    @contextmanager
    def following(self) -> Iterator[None]:
        stopping = threading.Event()

        def repeat(seconds: float, task: Callable[[], object]) -> None:
            while not stopping.wait(seconds):
                _attempt(task)

        _attempt(self.scrub)
        for task in self._tasks:
            threading.Thread(target=repeat, args=task, daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
            for last in self._last_tasks:
                _attempt(last)
            self.encoder.close()
            self.store.close()

    def _follow_people(self) -> None:
        try:
            self.catch_up(schema.people)
        except UnavailableError as error:
            if not self._is_away:
                log.error("the database is away", extra={"cause": str(error)})
            self._is_away = True
            return
        if self._is_away:
            log.info("the database is back")
        if not self.database_is_up:
            self.store.write_failure = None
        self._is_away, self._heard = False, time.monotonic()


def _attempt(task: Callable[[], object]) -> None:
    try:
        with suppress(UnavailableError):
            task()
    except Exception:
        log.exception("a background task failed")
