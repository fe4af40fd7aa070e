"""Rerun the experiments of GInRec's paper: tables 3 to 5, figure 3 and the timings.

    NEWCOMER_DATA=folder python benchmarks/ginrec_paper.py --workers 2

Each finished run is kept in a file of its own, so the same command takes up where it stopped.
The tables and the figure are rendered at the end, or alone with --render.
"""

import argparse
import json
import os
import sys
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ginrec_paper_render import render
from ginrec_paper_runs import PAPER, SCENARIOS, SOURCES, SPECS, Scenario, run_file
from newcomer.core.atomic import atomic_write
from newcomer.core.dataset import Dataset
from newcomer.core.fingerprint import fingerprint
from newcomer.core.model import Model
from newcomer.data.reading import read
from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text
from newcomer.evaluation.experiment import bins
from newcomer.evaluation.measures import run_model
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig, Split
from newcomer.models.spec import build_model
from newcomer.training.run import GradientModel
from newcomer.training.splits import hold_out_users
from workers import run_all

# The paper stops after 50 validations without a gain. The time budget is the only other limit.
UNHURRIED = {"steps": 10**7, "patience": 50}
# The published learning rate and batch size need far more steps than the budget allows.
BRISK = {"learning_rate": 0.005, "batch": 4096}


@lru_cache(maxsize=1)
def load(data: str) -> Dataset:
    """As in the paper, a data set with a graph keeps only the items that are in it."""
    dataset = read([Path(os.environ["NEWCOMER_DATA"], name) for name in SOURCES[data]])
    ends = dataset.catalog.triples[:, ::2]
    if len(linked := np.unique(ends[ends >= 0])):
        events = dataset.profiles.where(np.isin(dataset.profiles.items, linked))
        events = events.with_items(np.searchsorted(linked, events.items).astype(np.int32))
        dataset = replace(dataset, catalog=dataset.catalog.take(linked), profiles=events)
    return with_text(dataset, DEFAULT_TEXT_MODEL)


def warm_text_cache(data: str) -> None:
    load(data)


def budgeted(spec: str, split: Split, seconds: float) -> Model:
    model = build_model(spec)
    if not isinstance(model, GradientModel):
        return model
    # Too few users to validate on cannot tell when to stop, so the model's own step limit stays.
    _, aside = hold_out_users(split.train, np.random.default_rng(0))
    limits = {"seconds": seconds} | ({} if aside is None else UNHURRIED)
    return build_model(spec, settings=limits | (BRISK if spec.startswith(PAPER) else {}))


def run(scenario: Scenario, spec: str, seconds: float, folder: Path) -> str:
    plan = EvaluationConfig(protocol="ginrec", cold_share=scenario.share)
    (split,) = make_splits(load(scenario.data), plan)
    (group,) = split.groups
    model = budgeted(spec, split, seconds)
    trial = run_model(model, split, plan)
    if trial.error:
        raise RuntimeError(trial.error)
    outcome = trial.measurements[group.name]
    stored = {
        "version": version("newcomer"),
        "settings": model.model_dump(mode="json"),
        "split": fingerprint(split),
        "sizes": {
            "Training users": len(split.train.users),
            "New users asked": len(group),
            "Items": len(group.items),
            "Training likes": len(split.train.profiles.items),
            "Entities": len(split.catalog.entities),
            "Triples": len(split.catalog.triples),
        },
        "fit_cpu_seconds": trial.fit_cpu_seconds,
        "rank_seconds": outcome.seconds,
        "estimates": outcome.estimates,
        "per_user": {metric: mean.each().tolist() for metric, mean in outcome.means.items()},
        "bins": [(by, name, who.tolist()) for by, name, who in bins(group.shown, split.train)],
    }
    with atomic_write(run_file(folder, scenario, spec)) as file:
        file.write(json.dumps(stored).encode())
    ndcg = outcome.estimates[plan.headline].value
    return f"NDCG@20 {ndcg:.4f} after {trial.fit_cpu_seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--seconds", type=float, default=100, help="processor time for each fit's training (100)")
    add("--workers", type=int, default=1, help="processes, of one thread each (1)")
    add("--only", action="append", choices=SPECS, metavar="SPEC", help="run only this model")
    add("--data", action="append", choices=SOURCES, help="run only on this data set")
    add("--redo", action="store_true", help="run again what is already stored")
    add("--render", action="store_true", help="run nothing, and render what is stored")
    add("--out", type=Path, default=Path("build/ginrec-paper"), help="(build/ginrec-paper)")
    given = parser.parse_args()
    # Runs on different budgets never mix.
    folder = given.out / f"{given.seconds:g}s"
    folder.mkdir(parents=True, exist_ok=True)
    runs = [
        (scenario, spec)
        for scenario in SCENARIOS
        for spec in scenario.specs
        if spec in (given.only or SPECS) and scenario.data in (given.data or SOURCES)
        if not given.render and (given.redo or not run_file(folder, scenario, spec).exists())
    ]
    if runs and not os.environ.get("NEWCOMER_DATA"):
        parser.error("set NEWCOMER_DATA to the folder of the public data sets")
    print(f"{len(runs)} runs to do, with {given.seconds:g} s of training for each", flush=True)
    jobs = {f"{s.name} {spec}": partial(run, s, spec, given.seconds, folder) for s, spec in runs}
    first = [partial(warm_text_cache, data) for data in {scenario.data for scenario, _ in runs}]
    failed = run_all(jobs, given.workers, first)
    print("Wrote", *render(folder))
    sys.exit(f"{failed} runs failed. The same command tries them again." if failed else 0)


if __name__ == "__main__":
    main()
