"""Fits on simulated logs that are read in chunks, in one process and on Dask.

    python benchmarks/large_logs.py

Every log has 100 events for each user, in Parquet parts of two million rows. Every fit has the
default settings, and no text model.
"""

import resource
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from measuring import Cost, Result, cost_of
from newcomer.core.subprocesses import run_in_subprocess

EVENTS_A_USER, PART = 100, 2_000_000
# Events and items.
LARGE, SMALL, ON_DASK = (100_000_000, 20_000), (10_000_000, 20_000), (20_000_000, 4000)
CAP_GIGABYTES = 8
VISITORS, SHOWN = 2000, 5


def simulate(folder: Path, events: int, item_count: int, seed: int = 0) -> None:
    """As in simulated.py, but a part at a time. The parts follow each other in time."""
    import numpy as np
    import polars as pl

    from simulated import TOPIC_SIZE, Size, items_of

    rng, users, topics = (
        np.random.default_rng(seed),
        events // EVENTS_A_USER,
        item_count // TOPIC_SIZE,
    )
    folder.mkdir(parents=True)
    items = items_of(Size(users, item_count, events), topics, rng)
    items.sample(fraction=1, shuffle=True, seed=seed).write_csv(folder / "items.csv")
    activity, interests = rng.lognormal(0, 1, users), rng.integers(topics, size=(users, 2))
    for first in range(0, events, PART):
        size = min(PART, events - first)
        people = np.arange(users).repeat(rng.multinomial(size, activity / activity.sum()))
        rng.shuffle(people)
        rows = {
            "user": people,
            "item": _chosen(interests[people, rng.integers(2, size=size)], item_count, rng),
            "timestamp": 1_600_000_000 + np.arange(first, first + size) * 10**8 // events,
        }
        pl.DataFrame(rows).write_parquet(
            folder / f"part-{first // PART:04}.parquet", compression="lz4"
        )


def _chosen(topics, items, rng):
    import numpy as np

    from simulated import ON_TOPIC, TOPIC_SIZE, zipf

    own = topics + items // TOPIC_SIZE * zipf(rng, TOPIC_SIZE, len(topics), head=2)
    return np.where(rng.random(len(topics)) < ON_TOPIC, own, zipf(rng, items, len(topics), head=20))


def hit_rate(model: Path, item_count: int) -> float:
    """How often a new visitor's next item is in their list of ten."""
    import numpy as np
    import polars as pl

    import newcomer
    from simulated import TOPIC_SIZE

    rng, visitors = np.random.default_rng(1), np.arange(VISITORS).repeat(SHOWN + 1)
    interests = rng.integers(item_count // TOPIC_SIZE, size=(VISITORS, 2))
    items = _chosen(interests[visitors, rng.integers(2, size=len(visitors))], item_count, rng)
    rows = pl.DataFrame({"user": visitors, "item": items}).cast(pl.String)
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
    folder, model = scratch / f"log of {size[0]}", scratch / "large.newcomer"
    if not folder.exists():
        run_in_subprocess(simulate, folder, *size)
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for job in (large_log, two_workers):
            for result in job(SimpleNamespace(scratch=Path(scratch))):
                print(result, flush=True)
