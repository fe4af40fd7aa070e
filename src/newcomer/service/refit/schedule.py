"""A service's part in refits: starting them on time, and taking care of the files they leave."""

import logging
import os
import signal
import threading
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from pathlib import Path

from newcomer.core.errors import InputError, collected_warnings
from newcomer.core.progress import hide_progress
from newcomer.core.subprocesses import worker_process
from newcomer.service.live.model_file import ModelFile, stamp_of
from newcomer.service.live.service import Service
from newcomer.service.refit.files import (
    LEASE,
    LEASE_SECONDS,
    Original,
    check_refittable,
    leftovers,
    previous_of,
    refit_lease,
)
from newcomer.service.refit.records import Refit, recorded
from newcomer.service.store.store import Store

log = logging.getLogger(__name__)

_POLL_SECONDS, _DAY_SECONDS = 1, 86_400
# Forgettings gather between two rewrites, for so many times as long as a rewrite took.
_REWRITE_GAP_FACTOR = 10
_NICENESS = 10


def schedule_refits(service: Service, seconds: float | None) -> "Schedule":
    """Without `seconds`, it only takes care of what the command `refit` leaves."""
    for arm in service.served.values():
        previous = PreviousFile(service, arm.file.path)
        service.every(_POLL_SECONDS, previous.step)
        service.every(_DAY_SECONDS, previous.rewrite, at_stop=True)
    file = service.served["a"].file
    if seconds:
        check_refittable(file.fitted.model, file.path)
    schedule = Schedule(service.store, file.path, service.database, seconds)
    service.every(_POLL_SECONDS, schedule.step)
    return schedule


class Schedule:
    """The time of the last refit is that of a mark beside the model file.

    So replicas that share the file share one schedule, each copy of it has its own, and a restart
    puts nothing off.
    """

    def __init__(self, store: Store, model: Path, state: str, seconds: float | None) -> None:
        self._store, self._model, self._state, self._seconds = store, model, state, seconds
        self._mark = model.with_name(f".{model.name}.refitted")
        self._running, self._is_stopping = threading.Lock(), False
        self._worker: int | None = None
        if seconds and not self._mark.exists():
            try:
                self._mark.touch()
                os.utime(self._mark, (fitted := model.stat().st_mtime, fitted))
            except OSError as error:
                cause = f"cannot be refitted, as its folder cannot be written ({error.strerror})"
                raise InputError(cause, "Move it, or leave out --refit.", model) from error

    def step(self) -> None:
        with self._running:
            has_work = self._is_due() or leftovers(self._model)
            if has_work and not self._is_stopping and self._store.lease(LEASE, LEASE_SECONDS):
                with refit_lease(self._store, self._model):
                    # Another replica may have just done it.
                    if self._is_due():
                        self._refit()

    def close(self) -> None:
        """End a refit that is under way."""
        self._is_stopping = True
        while not self._running.acquire(timeout=0.1):
            if worker := self._worker:
                with suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
        self._running.release()

    def _is_due(self) -> bool:
        last = self._mark.stat().st_mtime if self._mark.exists() else 0
        return self._seconds is not None and time.time() >= last + self._seconds

    def _refit(self) -> None:
        log.info("a refit starts")
        try:
            refit = recorded(self._store, self._in_worker)
            level = logging.INFO if refit.is_written else logging.WARNING
            log.log(
                level, "a refit ended", extra={"outcome": refit.outcome, "cause": refit.message}
            )
        except _Stopped:
            return
        except InputError as error:
            log.error("a refit failed", extra={"cause": error.cause})
        except Exception:
            log.exception("a refit failed")
        self._mark.touch()

    def _in_worker(self) -> Refit:
        with worker_process(_initialise) as worker:
            try:
                self._worker = worker.submit(os.getpid).result()
                return worker.submit(_refit_in_place, self._model, self._state).result()
            except BrokenExecutor as error:
                if self._is_stopping:
                    raise _Stopped from None
                raise InputError("its process was killed, perhaps as memory ran out") from error
            finally:
                self._worker = None


class _Stopped(BaseException):
    """It is no failure to record, and the refit is due again at the next start."""


class PreviousFile:
    """Takes forgotten users out of the model that is kept to go back to."""

    def __init__(self, service: Service, model: Path) -> None:
        self._service, self._path = service, previous_of(model)
        self._lock, self._next = threading.Lock(), 0.0
        self._done: tuple[int, tuple[int, ...]] | None = None

    def step(self) -> None:
        if (began := time.monotonic()) >= self._next:
            self.rewrite()
            self._next = began + _REWRITE_GAP_FACTOR * (time.monotonic() - began)

    def rewrite(self) -> None:
        """A file that cannot be rewritten is deleted: forgetting comes before going back."""
        with self._lock:
            store, stamp = self._service.store, stamp_of(self._path)
            now = self._service.state.people.last_forgetting, stamp
            if stamp and now != self._done:
                try:
                    if store.forgettings() and ModelFile(self._path).forget(store):
                        log.info("forgotten users are out of the previous model file")
                except InputError as error:
                    log.error("the previous model file is deleted", extra={"cause": error.cause})
                    self._path.unlink(missing_ok=True)
                self._done = now


def _initialise() -> None:
    """Give way to the service, spin on no core, leave Ctrl-C to it, and keep out of its log."""
    os.environ.update(TQDM_DISABLE="1", OMP_WAIT_POLICY="PASSIVE")
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    hide_progress()


def _refit_in_place(model: Path, state: str) -> Refit:
    from newcomer.service.refit.training import train_and_install

    # Warnings may name ids, and the log holds none.
    with closing(Store(state, create=False)) as store, collected_warnings():
        return train_and_install(Original.read(model), store, model, force=False)
