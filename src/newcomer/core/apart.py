"""A process apart, for work whose libraries the caller should not have to hold."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Thread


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
