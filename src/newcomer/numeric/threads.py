"""Running a kernel over ragged rows on every core.

Plain threads, not Numba's `parallel`: its default layer aborts when two requests use it at once.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from numba.core import config

from newcomer.core.arrays import Ints

# Below this many values for each thread, starting one costs more than it saves.
_VALUES_PER_THREAD = 20_000


def over_rows(kernel: Callable[..., None], starts: Ints, *arguments: object) -> None:
    """Call `kernel(first, last, starts, *arguments)` on runs of rows with about equal work."""
    threads = min(config.NUMBA_NUM_THREADS, int(starts[-1]) // _VALUES_PER_THREAD)  # type: ignore[attr-defined]
    if threads < 2:
        return kernel(0, len(starts) - 1, starts, *arguments)
    cuts = np.searchsorted(starts, np.linspace(0, starts[-1], threads + 1)).tolist()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda rows: kernel(*rows, starts, *arguments), pairwise(cuts)))
    return None
