"""Running a kernel over ragged rows, or any work in parts, on every core.

Plain threads, not Numba's `parallel`: its default layer aborts when two requests use it at once.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.cpus import thread_count

Part = TypeVar("Part")
Result = TypeVar("Result")

# With fewer values than this, starting a thread costs more than it saves.
_FEWEST = 10_000
# One thread factorises a matrix with fewer rows than this in a few seconds.
_LARGE_MATRIX = 6000


def over_rows(work: Callable[[int, int], Result], starts: Ints, fewest: int = 0) -> list[Result]:
    """Call `work(first, last)` on equal runs of the values, of `fewest` or more, in whole rows."""
    total = int(starts[-1])
    runs = total // max(fewest, _FEWEST)
    if runs < 2 or (threads := min(thread_count(), runs)) < 2:
        return [work(0, total)]
    cuts = starts[np.searchsorted(starts, np.linspace(0, total, threads + 1))].tolist()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, cuts[:-1], cuts[1:]))


def over_parts(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """For work that mixes kernels and NumPy. BLAS keeps to one thread, or they would fight."""
    if len(parts) < 2 or (threads := min(thread_count(), len(parts))) < 2:
        return [*map(work, parts)]
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


class Prefetcher(Generic[Result]):
    """Gives `make(n)`, and starts on the next n, as far ahead as this one was of the last.

    `make` must depend on n alone. No two of its calls overlap.
    """

    def __init__(self, make: Callable[[int], Result]) -> None:
        self._make, self._pool, self._last = make, ThreadPoolExecutor(1), -1
        self._started: dict[int, Future[Result]] = {}

    def __call__(self, n: int) -> Result:
        if thread_count() < 2:
            return self._make(n)
        made = self._started.get(n) or self._pool.submit(self._make, n)
        following, self._last = n + max(n - self._last, 1), n
        self._started = {following: self._pool.submit(self._make, following)}
        return made.result()


def factorising(rows: int) -> AbstractContextManager[None]:
    """Within a factorisation, BLAS's threads spin for each other thousands of times, whatever they
    are told. On busy cores that makes it many times slower, so only a large one gets them.
    """
    return one_blas_thread() if rows < _LARGE_MATRIX else nullcontext()


class _BlasLimit:
    """The limit is the whole process's, so the first to ask sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._holders:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _BlasLimit()
