"""The workers of a Dask cluster. Dask carries only file names: tasks and results lie in a scratch
folder that all share, so a worker that is killed takes nothing with it.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any, TypeVar, TypeVarTuple

from distributed import CancelledError, Client, KilledWorker

from newcomer.cluster.local import LocalCluster
from newcomer.core.errors import InputError
from newcomer.core.scratch import OnDisk
from newcomer.core.workers import MOST_EVENTS, Workers, events_a_task

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# How long a scheduler may take to answer, and how long it may have no worker.
CONNECT_SECONDS, WORKERLESS_SECONDS = 10, 60
_SAME_RELEASE = "Install the same release of newcomer for the scheduler and for every worker."


class DaskWorkers(Workers):
    """`revive` starts again any workers that have ended, where those are ours."""

    are_threads = False
    folder: Path

    def __init__(
        self, client: Client, name: str, folder: Path, events: int, revive: Callable[[], None]
    ) -> None:
        self._client, self._name, self._revive = client, name, revive
        self._had_worker_at = time.monotonic()
        while not (threads := self._threads()):
            time.sleep(0.1)
        super().__init__(threads, folder, events)
        for worker, theirs in client.run(release, on_error="return").items():
            _check_release(f"the worker {worker}", theirs, release())

    def _call(self, task: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        job, done = OnDisk.of((task, arguments), self.folder), Event()
        self._revive()
        with self._scheduler_errors():
            future = self._client.submit(_run, job, release(), pure=False)
            future.add_done_callback(lambda _: done.set())
        while not done.wait(1):
            if self._stopped.is_set():
                raise CancelledError
            self._threads()
        try:
            with self._scheduler_errors():
                outcome: OnDisk[Result] | Exception = future.result()
        except KilledWorker as error:
            cause = "one task ended several workers in a row, most likely because memory ran out"
            raise ChildProcessError(f"{cause}. Give each worker more, or fewer threads.") from error
        job.discard()
        if isinstance(outcome, FileNotFoundError | PermissionError):
            cause = f"a worker cannot open this ({outcome.strerror})"
            cure = "Every machine needs the data and the folder TMPDIR, under the same paths."
            raise InputError(cause, cure, outcome.filename)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome.pop()

    def _threads(self) -> int:
        self._revive()
        with self._scheduler_errors():
            threads: int = sum(self._client.nthreads().values())
        if threads:
            self._had_worker_at = time.monotonic()
        elif time.monotonic() - self._had_worker_at > WORKERLESS_SECONDS:
            cause = f"the cluster {self._name} has had no worker for {WORKERLESS_SECONDS} seconds"
            raise InputError(cause, "Start some with `dask worker ADDRESS`.")
        return threads

    @contextmanager
    def _scheduler_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            cause = f"the connection to the scheduler {self._name} was lost"
            raise InputError(cause, "See the scheduler's log, and try again.") from error


@contextmanager
def connected(cluster: str, folder: Path) -> Iterator[DaskWorkers]:
    """To a scheduler's address, or with `local:N`, to N workers that last as long as the block."""
    with ExitStack() as stack:
        kind, _, count = cluster.partition(":")
        if kind == "local":
            if not (count.isdecimal() and int(count)):
                cure = "Give local:N, as in local:4, or a scheduler's address."
                raise InputError(f"--cluster cannot be {cluster!r}", cure)
            local = stack.enter_context(LocalCluster(int(count), folder))
            yield DaskWorkers(
                local.client, cluster, folder, events_a_task(int(count)), local.revive
            )
        else:
            client = stack.enter_context(_client(cluster))
            yield DaskWorkers(client, cluster, folder, MOST_EVENTS, lambda: None)


@cache
def release() -> str:
    """With a hash of the code, since two checkouts may have one version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes())
    return f"{version('newcomer')} ({digest.hexdigest()[:8]})"


def _client(address: str) -> Client:
    cure = "Start one with `dask scheduler` and give the address that it prints, or give local:N."
    if not address.rpartition(":")[2].isdecimal():
        raise InputError(f"--cluster cannot be {address!r}", cure)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}", cure) from error


def _check_release(whose: str, theirs: object, ours: str) -> None:
    if theirs != ours:
        has = f"newcomer {theirs}" if isinstance(theirs, str) else "another newcomer, or none"
        raise InputError(f"{whose} has {has}, and this is {ours}", _SAME_RELEASE)


def _run(job: OnDisk[tuple[Callable[..., Any], Any]], ours: str) -> OnDisk[Any] | Exception:
    """On a worker. Errors that users can mend are returned, or Dask would log them as faults."""
    try:
        _check_release("a worker that came later", release(), ours)
        task, arguments = job.read()
        return OnDisk.of(task(*arguments), job.path.parent)
    except (InputError, OSError, MemoryError) as error:
        return error
