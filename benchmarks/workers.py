"""Running many fits side by side, each on one thread."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context

from newcomer.core.cpus import thread_variables


def run_all(
    jobs: Mapping[str, Callable[[], str]], workers: int, first: Iterable[Callable[[], None]] = ()
) -> int:
    """Print what each job says, and return how many failed. The jobs wait for those `first`."""
    os.environ.update(thread_variables(1))
    failed = 0
    # A process for each run gives its memory back, and lets no run warm another's caches.
    pool = ProcessPoolExecutor(workers, get_context("spawn"), max_tasks_per_child=1)
    try:
        for preparation in [pool.submit(job) for job in first]:
            preparation.result()
        names = {pool.submit(job): name for name, job in jobs.items()}
        for done, job in enumerate(as_completed(names), 1):
            error = job.exception()
            failed += error is not None
            result = f"FAILED: {error!r}" if error else job.result()
            print(f"[{done}/{len(jobs)}] {names[job]}: {result}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return failed
