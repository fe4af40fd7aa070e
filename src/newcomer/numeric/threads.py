"""Running a kernel over ragged rows, or any work in parts, on every core.

Plain threads, not Numba's `parallel`: its default layer aborts when two requests use it at once.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import TypeVar

import numpy as np
from numba.core import config

from newcomer.core.arrays import Ints

Result = TypeVar("Result")

# With fewer values than this, starting a thread costs more than it saves.
_FEWEST = 10_000
# The limit on BLAS is the whole process's. Two at once would each put back the other's.
_LIMITING = Lock()


def over_rows(work: Callable[[int, int], Result], starts: Ints, fewest: int = 0) -> list[Result]:
    """Call `work(first, last)` on equal runs of the values, of `fewest` or more, in whole rows."""
    total = int(starts[-1])
    threads = min(config.NUMBA_NUM_THREADS, total // max(fewest, _FEWEST))  # type: ignore[attr-defined]
    if threads < 2:
        return [work(0, total)]
    cuts = starts[np.searchsorted(starts, np.linspace(0, total, threads + 1))].tolist()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, cuts[:-1], cuts[1:]))


def over_parts(work: Callable[[Ints], None], parts: Sequence[Ints]) -> None:
    """For work that mixes kernels and NumPy. BLAS keeps to one thread, or they would fight."""
    threads = min(config.NUMBA_NUM_THREADS, len(parts))  # type: ignore[attr-defined]
    if threads < 2:
        for part in parts:
            work(part)
        return
    from threadpoolctl import threadpool_limits

    with _LIMITING, threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, parts))
