"""Keeping what is served up with other replicas' writes, the model file, and forgettings."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from newcomer.core.errors import InputError
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.model_file import ModelFile, stamp_of
from newcomer.service.live.state import ServingState
from newcomer.service.store.database import UnavailableError, default_state
from newcomer.service.store.store import Store

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
# A database that takes this long to say what is new is as good as away.
_SILENT_SECONDS = 5
# Forgettings gather between two rewrites of the model file: for so many seconds, and so many
# times as long as a rewrite took.
_REWRITE_GAP, _REWRITE_GAP_FACTOR = 2, 10
_SCRUB_GAP_SECONDS = 2


class Service:
    """A list reads `state` and waits for nothing. A write must go on with `latest()`."""

    state: ServingState

    def __init__(self, model: Path, database: str | None) -> None:
        # The model comes first, so that a wrong path leaves no database behind.
        file = ModelFile(model)
        self.store, self.encoder = Store(database or default_state(model)), Encoder()
        self._changeover, self._file_lock = threading.Lock(), threading.Lock()
        self._is_away, self._blocked_scrubs = False, 0
        # Why the file that is now at the model's path is not served, and its stamp.
        self.refusal: str | None = None
        self._refused: tuple[int, ...] | None = None
        self._rewrite_failure: str | None = None
        self._next_rewrite = self._next_scrub = 0.0
        # The steps of the last forgettings that have left the store's log, and the model file.
        self._scrubbed = self._rewritten = 0
        try:
            self._serve(file, throttled=False)
        except UnavailableError as error:
            raise InputError(str(error), "Start again once it is back.") from error
        self._heard = time.monotonic()

    @property
    def database_is_up(self) -> bool:
        return not self._is_away and time.monotonic() - self._heard < _SILENT_SECONDS

    def problems(self) -> list[str]:
        """Why the service is degraded. The causes, which may name files, are in the log."""
        found = {
            "The database is away, so writes fail.": not self.database_is_up,
            "The last write failed. The log says why.": self.store.write_failure,
            "The model file was replaced by an unusable one. The log says why.": self.refusal,
            "The model file holds forgotten users, and cannot be written.": self._rewrite_failure,
            # One try can fail for a long write of our own.
            "A reader keeps forgotten users in SQLite's files.": self._blocked_scrubs > 1,
        }
        return [problem for problem, is_there in found.items() if is_there]

    def latest(self) -> ServingState:
        """Whatever was committed before this call is in this state or in any that follows."""
        with self._changeover:
            return self.state

    def scrub(self) -> None:
        if (step := self.state.people.last_forgetting) > self._scrubbed:
            self._next_scrub = time.monotonic() + _SCRUB_GAP_SECONDS
            if self.store.scrub():
                self._scrubbed, self._blocked_scrubs = step, 0
            else:
                self._blocked_scrubs += 1

    @contextmanager
    def following(self) -> Iterator[None]:
        """Forgettings are finished before the block, and after it."""
        stopping = threading.Event()

        def attempt(task: Callable[[], None]) -> None:
            try:
                with suppress(UnavailableError):
                    task()
            except Exception:
                log.exception("a background task failed")

        def repeat(task: Callable[[], None]) -> None:
            while not stopping.wait(_POLL_SECONDS):
                attempt(task)

        attempt(self._rewrite_file)
        attempt(self.scrub)
        for task in (self._follow_people, self._follow_items, self._follow_model):
            threading.Thread(target=repeat, args=[task], daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
            for task in (
                self._follow_people,
                self._load_replacement,
                self._rewrite_file,
                self.scrub,
            ):
                attempt(task)
            self.encoder.close()
            self.store.close()

    def _follow_people(self) -> None:
        try:
            self.state.people_follower.catch_up()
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

    def _follow_items(self) -> None:
        self.state.items_follower.catch_up()

    def _follow_model(self) -> None:
        self._load_replacement()
        if time.monotonic() >= self._next_rewrite:
            self._rewrite_file()
        if time.monotonic() >= self._next_scrub:
            self.scrub()

    def _load_replacement(self) -> None:
        """A file is tried once, unless it was the database that failed."""
        with self._file_lock:
            if not self._file.is_replaced():
                self.refusal = None
            elif (stamp := stamp_of(self._file.path)) != self._refused and self.database_is_up:
                try:
                    self._serve(ModelFile(self._file.path), throttled=True)
                    self.refusal = None
                    log.info("the model is replaced")
                except UnavailableError:
                    raise
                except Exception as error:
                    self.refusal = error.cause if isinstance(error, InputError) else repr(error)
                    self._refused = stamp
                    log.error("the model file is refused", extra={"cause": self.refusal})

    def _rewrite_file(self) -> None:
        with self._file_lock:
            people, began = self.state.people, time.monotonic()
            if (step := people.last_forgetting) <= self._rewritten or self._file.is_replaced():
                return
            try:
                if self._file.forget(people.tombstones[:]):
                    log.info("forgotten users are out of the model file")
                self._rewritten, self._rewrite_failure = step, None
            except (InputError, OSError) as error:
                cause = error.cause if isinstance(error, InputError) else str(error)
                if self._rewrite_failure is None:
                    log.error("the model file cannot be rewritten", extra={"cause": cause})
                self._rewrite_failure = cause
            ended = time.monotonic()
            self._next_rewrite = ended + max(_REWRITE_GAP, _REWRITE_GAP_FACTOR * (ended - began))

    def _serve(self, file: ModelFile, *, throttled: bool) -> None:
        state = ServingState(file.fitted, self.store, self.encoder)
        state.catch_up(throttled=throttled)
        with self._changeover:
            state.catch_up()
            self.state = state
        self._file, self._rewritten, self._next_rewrite = file, 0, 0.0
        # A full collection would walk every stored person, while a list waits.
        gc.freeze()
