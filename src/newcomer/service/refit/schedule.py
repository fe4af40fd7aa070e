"""A service's part in refits: starting them on time, and taking care of the files they leave."""

import logging
import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from newcomer.core.errors import InputError, collected_warnings
from newcomer.core.progress import hide_progress
from newcomer.core.subprocesses import give_way, worker_process
from newcomer.core.times import DAY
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

_POLL_SECONDS = 1
# Forgettings gather between two rewrites, for so many times as long as a rewrite took.
_REWRITE_GAP_FACTOR = 10


def schedule_refits(service: Service, seconds: float | None) -> "Schedule":
    """Without `seconds`, it only takes care of what the command `refit` leaves."""
    for arm in service.served.values():
        previous = PreviousFile(service, arm.file.path)
        service.every(_POLL_SECONDS, previous.step)
        service.every(DAY, previous.rewrite, at_stop=True)
        if seconds:
            check_refittable(arm.file.fitted.model, arm.file.path)
    # Were one model of a test refitted alone, it would win by being newer.
    models = [arm.file.path for arm in service.served.values()]
    schedule = Schedule(service.store, models, service.database, seconds)
    service.every(_POLL_SECONDS, schedule.step)
    return schedule


class Schedule:
    """The time of the last refit is that of a mark beside each model file.

    So replicas that share the file share one schedule, each copy of it has its own, and a restart
    puts nothing off.
    """

    def __init__(
        self, store: Store, models: Sequence[Path], state: str, seconds: float | None
    ) -> None:
        self._store, self._models, self._state, self._seconds = store, models, state, seconds
        self._running, self._is_stopping = threading.Lock(), False
        self._worker: int | None = None
        for model in models:
            if seconds and not (mark := _mark_of(model)).exists():
                try:
                    mark.touch()
                    os.utime(mark, (fitted := model.stat().st_mtime, fitted))
                except OSError as error:
                    cause = (
                        f"cannot be refitted, as its folder cannot be written ({error.strerror})"
                    )
                    raise InputError(cause, "Move it, or leave out --refit.", model) from error

    def step(self) -> None:
        with self._running:
            has_work = self._is_due() or any(map(leftovers, self._models))
            if has_work and not self._is_stopping and self._store.lease(LEASE, LEASE_SECONDS):
                with refit_lease(self._store, *self._models), suppress(_Stopped):
                    # Another replica may have just done it.
                    if self._is_due():
                        for model in self._models:
                            self._refit(model)
                        for model in self._models:
                            _mark_of(model).touch()

    def close(self) -> None:
        """End a refit that is under way."""
        self._is_stopping = True
        while not self._running.acquire(timeout=0.1):
            if worker := self._worker:
                with suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
        self._running.release()

    def _is_due(self) -> bool:
        last = min(m.stat().st_mtime if m.exists() else 0 for m in map(_mark_of, self._models))
        return self._seconds is not None and time.time() >= last + self._seconds

    def _refit(self, model: Path) -> None:
        log.info("a refit starts")
        try:
            refit = recorded(self._store, partial(self._in_worker, model))
            level = logging.INFO if refit.is_written else logging.WARNING
            log.log(
                level, "a refit ended", extra={"outcome": refit.outcome, "cause": refit.message}
            )
        except InputError as error:
            log.error("a refit failed", extra={"cause": error.cause})
        except Exception:
            log.exception("a refit failed")

    def _in_worker(self, model: Path) -> Refit:
        with worker_process(_initialise) as worker:
            try:
                self._worker = worker.submit(os.getpid).result()
                refit = worker.submit(_refit_in_place, model, self._state).result()
            except BrokenExecutor as error:
                if self._is_stopping:
                    raise _Stopped from None
                raise InputError("its process was killed, perhaps as memory ran out") from error
            finally:
                self._worker = None
        is_test = len(self._models) > 1
        return refit._replace(message=f"{model.name}: {refit.message}") if is_test else refit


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


def _mark_of(model: Path) -> Path:
    return model.with_name(f".{model.name}.refitted")


def _initialise() -> None:
    give_way()
    hide_progress()


def _refit_in_place(model: Path, state: str) -> Refit:
    from newcomer.service.refit.training import train_and_install

    # Warnings may name ids, and the log holds none.
    with closing(Store(state, create=False)) as store, collected_warnings():
        return train_and_install(Original.read(model), store, model, force=False)
