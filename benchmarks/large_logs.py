"""Fits on simulated logs that are read in chunks, in one process and on Dask.

    python benchmarks/run.py --only large_log two_workers

Every fit has the default settings, and no text model.
"""

import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import cached
from measuring import Cost, Result, cost_of
from newcomer.core.subprocesses import run_in_subprocess

# Events and items.
LARGE, SMALL, ON_DASK = (100_000_000, 20_000), (10_000_000, 20_000), (20_000_000, 4000)
CAP_GIGABYTES = 8
VISITORS, SHOWN = 2000, 5


def hit_rate(model: Path, item_count: int) -> float:
    """How often a new visitor's next item is in their list of ten."""
    import polars as pl

    import newcomer
    from simulated_parts import visits

    rows = visits(VISITORS, SHOWN + 1, item_count)
    is_next = pl.col("user").is_last_distinct()
    lists = newcomer.load(model).recommend_many(histories=rows.filter(~is_next)).table
    return len(lists.join(rows.filter(is_next), ["user", "item"])) / VISITORS


@contextmanager
def _capped(gigabytes: float) -> Iterator[None]:
    """Of what a command started meanwhile may allocate. Its peak also counts mapped files."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 1e9), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _fitted(scratch: Path, size: tuple[int, int], *flags: str) -> tuple[Path, Cost]:
    folder, model = cached("log", "simulated_parts", *size), scratch / "large.newcomer"
    return model, cost_of("fit", folder, "--text-model", "none", "--out", model, *flags)


def _compile_kernels(scratch: Path) -> None:
    """Numba does so once for an installation."""
    if not (scratch / "large.newcomer").exists():
        _fitted(scratch, (20_000, 400), "--fast", "--cluster", "local:1")


def large_log(bench) -> Iterator[Result]:
    _compile_kernels(bench.scratch)
    with _capped(CAP_GIGABYTES):
        small, large = (_fitted(bench.scratch, size)[1] for size in (SMALL, LARGE))
    name, seconds = "100M events", f"{large.seconds:.0f} s against {small.seconds:.0f} s"
    yield Result.within(f"{name}: memory", large.gigabytes, CAP_GIGABYTES, "GB")
    yield Result.within(
        f"{name} against 10M: time", large.seconds / small.seconds, 12, f"times, {seconds}"
    )


def two_workers(bench) -> Iterator[Result]:
    _compile_kernels(bench.scratch)
    seconds, hits = [], []
    for count in (1, 2):
        model, cost = _fitted(bench.scratch, ON_DASK, "--cluster", f"local:{count}")
        seconds.append(cost.seconds)
        hits.append(run_in_subprocess(hit_rate, model, ON_DASK[1]))
    name = "two Dask workers against one, 20M events"
    yield Result.against(f"{name}: time", seconds[1], seconds[0], 1.6)
    yield Result(
        f"{name}: hit rate", hits[1] / hits[0], 0.98, f"{hits[1]:.4f} against {hits[0]:.4f}"
    )
