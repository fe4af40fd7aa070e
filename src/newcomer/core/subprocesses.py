"""A process apart, for work whose libraries the caller should not have to hold."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from threading import Thread
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
_NICENESS = 10


def run_in_subprocess(work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """One call in a new process, which then gives all its memory back."""
    with worker_process() as worker:
        try:
            return worker.submit(work, *arguments).result()
        except BrokenExecutor as error:
            cause = "a worker process was killed, most likely because memory ran out"
            raise ChildProcessError(f"{cause}. Free some, and try again.") from error


def worker_process(initializer: Callable[[], None] | None = None) -> ProcessPoolExecutor:
    """One worker, which first calls `initializer`. It ends with its parent, even a killed one."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (initializer,))


def give_way() -> None:
    """For a worker of the service: it leaves the cores, Ctrl-C and the log to its parent."""
    os.environ.update(TQDM_DISABLE="1")
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _start(initializer: Callable[[], None] | None) -> None:
    end_with_parent()
    if initializer:
        initializer()


def end_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=wait, daemon=True).start()
