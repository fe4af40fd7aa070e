"""A process apart, for work whose libraries the caller should not have to hold."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from threading import Thread
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


def apart(work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """One call in a new process, which then gives all its memory back."""
    with process_apart() as worker:
        try:
            return worker.submit(work, *arguments).result()
        except BrokenExecutor as error:
            cause = "a worker process was killed, most likely because memory ran out"
            raise ChildProcessError(f"{cause}. Free some, and try again.") from error


def process_apart(settle_in: Callable[[], None] | None = None) -> ProcessPoolExecutor:
    """One worker, which first calls `settle_in`. It ends with its parent, even a killed one."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (settle_in,))


def _start(settle_in: Callable[[], None] | None) -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    if settle_in:
        settle_in()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
