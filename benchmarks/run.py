"""Every speed and memory target, each beside its peer or its limit.

    NEWCOMER_DATA=folder python benchmarks/run.py [--quick] [--only JOB ...] [--json FILE]

It needs the packages torch-geometric and rectools-lightfm. Every job has all the cores, and no
text model. Without NEWCOMER_DATA, simulated data of the same size stands in for MovieLens-1M.
--quick takes MovieLens-100K, and a hundredth of each large job.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from statistics import median

from measuring import Cost, Result, cost_of
from newcomer.core.subprocesses import run_in_subprocess
from workers import THREADS

SHRINK = 100
# The most that the blend scores in full.
EXACT_ITEMS = 20_000
# Users, items, likes and triples.
SIZES = {
    "many likes": (132_000, EXACT_ITEMS, 11_000_000, 0),
    "many triples": (70_000, 25_000, 850_000, 2_500_000),
    "a million items": (200_000, 1_000_000, 3_000_000, 0),
    "wide": (10_000, 100_000, 500_000, 0),
    "movielens": (6_000, 3_900, 575_000, 190_000),
}


def _call(module: str, function: str, *arguments: object):
    return getattr(import_module(module), function)(*arguments)


def call(module: str, function: str, *arguments: object):
    """Imported only in the process that runs it, so that this one stays small."""
    return run_in_subprocess(_call, module, function, *arguments)


class Bench:
    def __init__(self, scratch: Path, *, quick: bool) -> None:
        self.scratch, self.shrink = scratch, SHRINK if quick else 1
        self.note = f" (1/{SHRINK} of it)" if quick else ""
        self._costs: dict[Path, Cost] = {}

    def simulated(self, name: str, shrink: int) -> list[Path]:
        folder = self.scratch / f"{name} {shrink}"
        if not folder.exists():
            call("simulated", "simulate", folder, [count // shrink for count in SIZES[name]])
        return [folder]

    def movielens(self) -> list[Path]:
        quick = self.shrink > 1
        if data := os.environ.get("NEWCOMER_DATA"):
            return [Path(data, name) for name in (["ml-100k"] if quick else ["ml-1m", "ml-1m-kg"])]
        return self.simulated("movielens", 5 if quick else 1)

    def fitted(self, sources: list[Path], spec: str = "blend") -> tuple[Path, Cost]:
        model = self.scratch / f"{sources[0].name} {spec}.newcomer"
        if model not in self._costs:
            flags = ["--model", spec, "--text-model", "none", "--out", model]
            self._costs[model] = cost_of("fit", *sources, *flags)
        return model, self._costs[model]

    def on_movielens(self, name: str) -> Path:
        # How long GInRec has trained does not change how fast it answers.
        return self.fitted(self.movielens(), "ginrec:steps=10" if name == "ginrec" else name)[0]


def start(bench: Bench) -> Iterator[Result]:
    yield Result.within("--help", median(cost_of("--help").seconds for _ in range(9)), 0.3, "s")


def lists(bench: Bench) -> Iterator[Result]:
    for name, *targets in ("als", 1, 1), ("ginrec", 1, 1), ("blend", 1 / 5, 1 / 20):
        yield from call("beside_implicit", "lists", bench.on_movielens(name), *targets)


def adding(bench: Bench) -> Iterator[Result]:
    models = [bench.on_movielens(name) for name in ("ginrec", "blend")]
    yield from call("beside_implicit", "new_item", models, int(os.environ[THREADS[0]]))


def training(bench: Bench) -> Iterator[Result]:
    yield from call("beside_geometric", "training_step", bench.movielens())
    ours, peers = call("kernel", "compared", 1_000_000)
    yield Result.against("ginrec: one gated layer, on a million edges", ours[0], peers[0], 5)


def reading(bench: Bench) -> Iterator[Result]:
    name, log = f"reading 20M rows{bench.note}", bench.scratch / "log.csv"
    call("reading", "simulate", log, 20_000_000 // bench.shrink)
    peers, ours = call("reading", "compared", log)
    yield Result.against(f"{name}: time", ours.seconds, peers.seconds, 1 / 3)
    yield Result.within(f"{name}: memory", ours.gigabytes, 3, "GB")


def fitting(bench: Bench) -> Iterator[Result]:
    for name, said in ("many likes", "11M likes"), ("many triples", "2.5M triples"):
        _, cost = bench.fitted(bench.simulated(name, bench.shrink))
        yield Result.within(f"fit on {said}{bench.note}: time", cost.seconds / 60, 30, "minutes")
        yield Result.within(f"fit on {said}{bench.note}: memory", cost.gigabytes, 8, "GB")


def growth(bench: Bench) -> Iterator[Result]:
    small, large = (
        bench.fitted(bench.simulated("many likes", bench.shrink * part))[1] for part in (10, 1)
    )
    for name, after, before in zip(("time", "memory"), large, small, strict=True):
        yield Result.within(f"ten times the data{bench.note}: {name}", after / before, 12, "times")


def catalogue(bench: Bench) -> Iterator[Result]:
    name, sources = f"a million items{bench.note}", bench.simulated("a million items", bench.shrink)
    model, cost = bench.fitted(
        sources, f"blend:fast=true,exact_items={EXACT_ITEMS // bench.shrink}"
    )
    yield Result.within(f"{name}: fit's memory", cost.gigabytes, 12, f"GB, in {cost.seconds:.0f} s")
    seconds = call("beside_implicit", "one_list_seconds", model)
    yield Result.within(f"{name}: one list", 1000 * seconds, 20, "ms")


def everyone(bench: Bench) -> Iterator[Result]:
    model, _ = bench.fitted(bench.simulated("wide", bench.shrink))
    cost = cost_of("recommend", model, "--all", "--out", bench.scratch / "lists.csv")
    name = f"--all for 10,000 users and 100,000 items{bench.note}"
    yield Result.within(name, cost.gigabytes, 2, f"GB, in {cost.seconds:.0f} s")


JOBS = {
    job.__name__: job
    for job in (start, lists, adding, training, reading, fitting, growth, catalogue, everyone)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="shrink the large jobs")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--json", type=Path, help="write each name, ratio and target here")
    given, results = parser.parse_args(), []
    os.environ.update(dict.fromkeys(THREADS, str(given.threads)))
    print(f"{'':62}{'Ratio':>8}{'Target':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), quick=given.quick)
        for name, ratio, target, figures in (
            each for job in given.only for each in JOBS[job](bench)
        ):
            verdict = "met   " if ratio >= target else "MISSED"
            print(f"{name:62}{ratio:8.3g}{target:8.3g}  {verdict}  {figures}", flush=True)
            results.append({"name": name, "ratio": ratio, "target": target})
    if given.json:
        given.json.write_text(json.dumps({"results": results}, indent=1))


if __name__ == "__main__":
    main()
