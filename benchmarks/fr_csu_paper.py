"""Rerun the experiments of FR-CSU's paper: tables 2 to 5, figures 3 and 4, and quality against ε.

    NEWCOMER_DATA=folder python benchmarks/fr_csu_paper.py --workers 2

Each finished run is kept in a file of its own, so the same command takes up where it stopped.
The tables and the figures are rendered at the end.
"""

import argparse
import json
import os
import sys
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from fr_csu_paper_render import render
from fr_csu_paper_runs import ABLATIONS, OURS, PAPER, RUNS, SOURCES, Run
from newcomer.core.atomic import atomic_write
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.data.reading import read
from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text
from newcomer.evaluation.measures import measure
from newcomer.evaluation.models import Average
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig, Split
from newcomer.models.spec import build_model
from workers import run_all

SHARE = 0.1
TRACED_ROUNDS = (2, 5, 10, 20, 40, 70, 100, 150, 200)


def load(data: str) -> Dataset:
    source = SOURCES[data]
    dataset = read([Path(os.environ["NEWCOMER_DATA"], source.folder)])
    if source.users:
        drawn = np.random.default_rng(0).choice(len(dataset.users), source.users, replace=False)
        dataset = dataset.take_users(np.sort(drawn))
    return with_text(dataset, DEFAULT_TEXT_MODEL)


def warm_text_cache(data: str) -> None:
    load(data)


def model_of(run: Run) -> Model:
    if run.spec == "average":
        return Average()
    model = build_model(run.spec, task=run.task)
    if not model.federated:
        return model
    return build_model(model, settings={"share": model.share or SHARE, "rounds": TRACED_ROUNDS[-1]})


def figures(scorer: Scorer, split: Split, plan: EvaluationConfig) -> dict:
    return measure(scorer.updated(*split.arrivals()), split.groups[0], plan).estimates


def traced(model: Model, split: Split, plan: EvaluationConfig) -> tuple[Scorer, dict[int, dict]]:
    """What `fit` does, with a look at the cold users between rounds."""
    from newcomer.federated.engine.server import Server

    public, curve = model.public(split.train), {}
    server = Server(model.simulator(public, split.train))
    for done, snapshot in enumerate(model.train(public, server), 1):
        if done in TRACED_ROUNDS:
            curve[done] = figures(snapshot(), split, plan)[plan.headline].value
    return snapshot(), curve


def perform(run: Run, folder: Path) -> str:
    share = 1 / (1 + run.ratio) if run.ratio else SOURCES[run.data].cold_share
    plan = EvaluationConfig(task=run.task, protocol="fr-csu", cold_share=share, k=(10, 20, 50))
    (split,), model = make_splits(load(run.data), plan), model_of(run)
    start = time.process_time()
    stored: dict = {"settings": model.model_dump(mode="json")}
    try:
        scorer, curve = (
            traced(model, split, plan) if run.is_traced else (model.fit(split.train), {})
        )
    except InputError as error:  # That noise makes training diverge is a result.
        stored["error"] = said = error.cause
    else:
        stored |= {"curve": curve, "whole": figures(scorer, split, plan)}
        stored["traffic"] = asdict(scorer.traffic) if model.federated else None
        if run.is_traced and run.spec in (PAPER, OURS):
            for name, settings in ABLATIONS.items():
                ablated = build_model(model, settings=settings).adjusted(scorer)
                stored[name] = figures(ablated, split, plan)
        said = f"{plan.headline} {stored['whole'][plan.headline].value:.4f}"
    stored["cpu_seconds"] = time.process_time() - start
    with atomic_write(run.file(folder)) as file:
        file.write(json.dumps(stored).encode())
    return f"{said} after {stored['cpu_seconds']:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--workers", type=int, default=1, help="processes, of one thread each (1)")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="only runs with this in the name"
    )
    parser.add_argument("--out", type=Path, default=Path("build/fr-csu-paper"), help="the folder")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    runs = [run for run in RUNS if given.only in run.name and not run.file(given.out).exists()]
    if runs and not os.environ.get("NEWCOMER_DATA"):
        parser.error("set NEWCOMER_DATA to the folder of the public data sets")
    print(f"{len(runs)} runs to do", flush=True)
    jobs = {run.name: partial(perform, run, given.out) for run in runs}
    first = [partial(warm_text_cache, data) for data in {run.data for run in runs}]
    if failed := run_all(jobs, given.workers, first):
        sys.exit(f"{failed} runs failed. The same command tries them again.")
    if all(run.file(given.out).exists() for run in RUNS):
        print("Wrote", *render(given.out))


if __name__ == "__main__":
    main()
