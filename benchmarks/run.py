"""Every speed and memory target, each beside its peer, the first release or its limit.

    NEWCOMER_DATA=folder python benchmarks/run.py [--quick] [--only JOB ...] [--json FILE]

It needs a clone with its history, and the packages torch-geometric and rectools-lightfm. The
release is installed from the clone, with the packages that only it needs. It and the simulated data
(2 GB) are kept in ~/.cache/newcomer-benchmarks.

Every job has all the cores, and no text model. Without NEWCOMER_DATA, simulated data of the same
size stands in for MovieLens-1M. --quick takes MovieLens-100K, and leaves out the jobs whose targets
are for a large size.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from statistics import median

from bench import Bench, call, fit_command
from measuring import Result, cost_of
from newcomer.core.cpus import thread_count, thread_variables
from newcomer.core.subprocesses import run_in_subprocess

Job = Callable[[Bench], Iterable[Result]]


def start(bench: Bench) -> Iterator[Result]:
    yield Result.within("--help", median(cost_of("--help").seconds for _ in range(9)), 0.3, "s")


def default_fit(bench: Bench) -> Iterator[Result]:
    (ours, cost), (old, old_cost) = (
        bench.fitted(bench.movielens(), release=release) for release in (False, True)
    )
    yield Result.against("blend: a fit, beside the release", cost.seconds, old_cost.seconds, 2)
    size, old_size = ours.stat().st_size / 1e6, old.stat().st_size / 1e6
    figures = f"{size:.3g} MB against {old_size:.3g} MB"
    yield Result("blend: its file, beside the release's", old_size / size, 3, figures)


def two_fits(bench: Bench) -> Iterator[Result]:
    """Each fit takes both cores for its own."""
    sources = bench.movielens()

    def at_once(count: int) -> float:
        files = (bench.scratch / f"at once {n}.newcomer" for n in range(count))
        with ThreadPoolExecutor(count) as pool:
            return max(pool.map(lambda file: cost_of(*fit_command(sources, file)).seconds, files))

    one, cores = bench.fitted(sources)[1].seconds, os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        one, two = at_once(1) if len(cores) > 2 else one, at_once(2)
    finally:
        os.sched_setaffinity(0, cores)
    unit = f"times one: {two:.3g} s against {one:.3g} s"
    yield Result.within("blend: two fits at once on two cores", two / one, 2.5, unit)


def default_lists(bench: Bench) -> Iterator[Result]:
    yield from call("beside_implicit", "lists", bench.on_movielens(), (0.33, 0.5, 0.05))


def other_lists(bench: Bench) -> Iterator[Result]:
    for name in "als", "ginrec":
        yield from call("beside_implicit", "lists", bench.on_movielens(name), (1, 1, 1))


def adding(bench: Bench) -> Iterator[Result]:
    models = [bench.on_movielens(name) for name in ("ginrec", "blend")]
    yield from call("beside_implicit", "new_item", models, thread_count())


def training(bench: Bench) -> Iterator[Result]:
    yield from call("beside_geometric", "training_step", bench.movielens())


def gated_layer(bench: Bench) -> Iterator[Result]:
    ours, peers = call("kernel", "compared", 1_000_000)
    yield Result.against("ginrec: one gated layer, on a million edges", ours[0], peers[0], 5)


def reading(bench: Bench) -> Iterator[Result]:
    log = bench.scratch / "log.csv"
    call("reading", "simulate", log, 20_000_000)
    peers, ours = call("reading", "compared", log)
    yield Result.against("reading 20M rows: time", ours.seconds, peers.seconds, 1 / 3)
    yield Result.within("reading 20M rows: memory", ours.gigabytes, 3, "GB")


def fitting(bench: Bench) -> Iterator[Result]:
    for name, said in ("many likes", "11M likes"), ("many triples", "2.5M triples"):
        _, cost = bench.fitted(bench.simulated(name))
        yield Result.within(f"fit on {said}: time", cost.seconds / 60, 30, "minutes")
        yield Result.within(f"fit on {said}: memory", cost.gigabytes, 8, "GB")


def growth(bench: Bench) -> Iterator[Result]:
    small, large = (bench.fitted(bench.simulated("many likes", shrink))[1] for shrink in (10, 1))
    for name, after, before in zip(("time", "memory"), large, small, strict=True):
        yield Result.within(f"ten times the data: {name}", after / before, 12, "times")


def catalogue(bench: Bench) -> Iterator[Result]:
    name = "a million items"
    model, cost = bench.fitted(bench.simulated(name), "blend:fast=true")
    yield Result.within(f"{name}: fit's memory", cost.gigabytes, 12, f"GB, in {cost.seconds:.0f} s")
    seconds = call("beside_implicit", "one_list_seconds", model)
    yield Result.within(f"{name}: one list", 1000 * seconds, 20, "ms")


def everyone(bench: Bench) -> Iterator[Result]:
    model, _ = bench.fitted(bench.simulated("wide"))
    cost = cost_of("recommend", model, "--all", "--out", bench.scratch / "lists.csv")
    name = "--all for 10,000 users and 100,000 items"
    yield Result.within(name, cost.gigabytes, 2, f"GB, in {cost.seconds:.0f} s")


def job_in(module: str, function: str) -> Job:
    """A job of another script. It gets a process of its own."""

    def job(bench: Bench) -> list[Result]:
        return run_in_subprocess(_rows_of, module, function, bench)

    job.__name__ = function
    return job


def _rows_of(module: str, function: str, bench: Bench) -> list[Result]:
    return list(getattr(import_module(module), function)(bench))


QUICK_JOBS: list[Job] = [
    start,
    default_fit,
    two_fits,
    default_lists,
    other_lists,
    adding,
    training,
    gated_layer,
    job_in("text_models", "new_title"),
    job_in("text_models", "many_titles"),
]
LARGE_JOBS: list[Job] = [
    reading,
    fitting,
    growth,
    catalogue,
    everyone,
    job_in("service", "serving"),
    job_in("service", "stored_events"),
    job_in("large_logs", "large_log"),
    job_in("large_logs", "two_workers"),
]
JOBS = {job.__name__: job for job in (*QUICK_JOBS, *LARGE_JOBS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="small data, and no large jobs")
    parser.add_argument("--only", nargs="+", choices=JOBS)
    parser.add_argument("--threads", type=int, help="for every pool, ours and the peers'")
    parser.add_argument("--json", type=Path, help="write each row here")
    given, results, failed = parser.parse_args(), [], []
    jobs = QUICK_JOBS if given.quick else JOBS.values()
    if given.only:
        if left_out := [name for name in given.only if JOBS[name] not in jobs]:
            parser.error(f"--quick leaves out {', '.join(left_out)}")
        jobs = [JOBS[name] for name in given.only]
    if given.threads:
        os.environ.update(thread_variables(given.threads))
    print(f"{f'Threads: {thread_count()}':62}{'Ratio':>8}{'Target':>8}")
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), quick=given.quick)
        for job in jobs:
            try:
                for result in job(bench):
                    print(result, flush=True)
                    results.append(result._asdict())
            except Exception:  # The other jobs' rows are still worth having.
                traceback.print_exc()
                failed.append(job.__name__)
            if given.json:
                given.json.write_text(json.dumps({"results": results}, indent=1))
    print(f"It took {(time.perf_counter() - began) / 60:.1f} minutes.")
    if failed:
        sys.exit(f"These jobs failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
