"""One served model: its file, and the state that is built on it."""

import gc
import logging
import math
import time
from contextlib import suppress
from threading import Lock

from newcomer.core.errors import InputError
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.model_file import ModelFile, stamp_of
from newcomer.service.live.state import ServingState
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

log = logging.getLogger(__name__)

# Forgettings gather between two rewrites of the model file: for so many seconds, and so many
# times as long as a rewrite took. So do they, with merges, for the live statistics.
_REWRITE_GAP, _GAP_FACTOR = 2, 10
_LEASE_SECONDS = 20


class _SupersededError(Exception):
    """The work is for a model file that is no longer served, or another replica has taken it."""


class ServedModel:
    """A list reads `state` and waits for nothing. A write must go on with `latest()`."""

    state: ServingState

    def __init__(self, name: str, file: ModelFile, store: Store, encoder: Encoder) -> None:
        self._name, self._store, self._encoder = name, store, encoder
        self._changeover, self._file_lock = Lock(), Lock()
        # Why the file that is now at the model's path is not served, and its stamp.
        self.refusal: str | None = None
        self._refused: tuple[int, ...] | None = None
        self.rewrite_failure: str | None = None
        # The step of the last forgetting that has left the file, and when the next may.
        self._rewritten, self._next_rewrite = 0, 0.0
        self._next_reassigning = 0.0
        self._serve(file, throttled=False)

    def latest(self) -> ServingState:
        """Whatever was committed before this call is in this state or in any that follows."""
        with self._changeover:
            return self.state

    def follow_file(self, *, at_once: bool = False) -> None:
        with self._file_lock:
            if self.file.is_replaced():
                self._load_replacement()
                return
            self.refusal, step = None, self.state.people.last_forgetting
            is_due = at_once or time.monotonic() >= self._next_rewrite
            if is_due and (step > self._rewritten or self.rewrite_failure):
                self._rewrite(self.file)
                self._rewritten = step

    def follow_statistics(self) -> None:
        """The work on live statistics that no write should wait for."""
        if time.monotonic() >= self._next_reassigning:
            began = time.thread_time()
            self.state.model.reassign()
            self._next_reassigning = time.monotonic() + _GAP_FACTOR * (time.thread_time() - began)
        self.state.save_snapshot()

    def complete_statistics(self) -> None:
        """One replica reads the older events that they lack, and the others take its snapshot."""
        with self._file_lock:
            file, partial = self.file, self.state
        if not partial.is_partial:
            return
        lease = f"completing {self._name} {file.identity}"
        # Taking a snapshot needs no lease.
        renewal = math.inf if partial.snapshot_step() else 0.0

        def go_on() -> None:
            nonlocal renewal
            if self.state is not partial:
                raise _SupersededError
            if (now := time.monotonic()) >= renewal:
                if not self._store.lease(lease, _LEASE_SECONDS):
                    raise _SupersededError
                renewal = now + _LEASE_SECONDS / 4

        with suppress(_SupersededError):
            go_on()
            state = ServingState(file, self._store, self._encoder, self._name, whole=True)
            state.catch_up(throttled=True, after_page=go_on)
            with self._file_lock:
                if self.state is partial:
                    self._change_over(file, state)
                    log.info("the live statistics are complete")

    def _load_replacement(self) -> None:
        """A file is tried once, unless it was the database that failed."""
        if (stamp := stamp_of(self.file.path)) == self._refused:
            return
        # With the database away, this raises before a large file is read in vain.
        self._store.ping()
        try:
            self._serve(ModelFile(self.file.path), throttled=True)
            self.refusal = None
            log.info("the model is replaced")
        except UnavailableError:
            raise
        except Exception as error:
            self.refusal = error.cause if isinstance(error, InputError) else repr(error)
            self._refused = stamp
            log.error("the model file is refused", extra={"cause": self.refusal})

    def _rewrite(self, file: ModelFile) -> None:
        began = time.monotonic()
        try:
            if file.forget(self._store):
                log.info("forgotten users are out of the model file")
            self.rewrite_failure = None
        except (InputError, OSError) as error:
            cause = error.cause if isinstance(error, InputError) else str(error)
            if self.rewrite_failure is None:
                log.error("the model file cannot be rewritten", extra={"cause": cause})
            self.rewrite_failure = cause
        ended = time.monotonic()
        self._next_rewrite = ended + max(_REWRITE_GAP, _GAP_FACTOR * (ended - began))

    def _serve(self, file: ModelFile, *, throttled: bool) -> None:
        self._rewrite(file)
        state = ServingState(file, self._store, self._encoder, self._name)
        state.catch_up(throttled=throttled)
        self._change_over(file, state)

    def _change_over(self, file: ModelFile, state: ServingState) -> None:
        state.model.reassign()
        with self._changeover:
            state.catch_up()
            self.state = state
        # A state that starts from a snapshot does not see the forgettings before it.
        self.file, self._rewritten = file, -1
        # A full collection would walk every person in memory, while a list waits.
        gc.collect(1)
        gc.freeze()
