"""What `federate demo` costs, and how near it comes to `fit`.

    python benchmarks/deployment_costs.py SOURCE [--users 100000] [THE DEMO'S FLAGS]

Every fifth user is kept out of training, to mark both models. With `--users`, the others are
copied until there are that many, which measures the cost alone.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import newcomer
from newcomer.core.ids import Ids
from newcomer.data.reading import read
from newcomer.data.writing import write_folder
from newcomer.recommender.anonymity import by_item_id

NEWCOMER = Path(sys.executable).with_name("newcomer")
ROUND = re.compile(r"Round (\d+) of .* ([\d,.]+) MB sent, ([\d,.]+) MB received")


def timed_demo(source: Path, out: Path, nodes: int, flags: list[str]) -> None:
    command = [NEWCOMER, "federate", "demo", source, "--out", out, f"--nodes={nodes}", *flags]
    start, marks = time.perf_counter(), []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
        for line in demo.stderr:
            if found := ROUND.search(line):
                print(line, end="", file=sys.stderr)
                figures = [float(figure.replace(",", "")) for figure in found.groups()]
                marks.append([*figures, time.perf_counter()])
    if demo.returncode:
        sys.exit(f"The demo failed: {line}")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    rounds, down, up, seconds = np.subtract(marks[-1], marks[0])
    print(
        f"In all: {time.perf_counter() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of "
        f"processor time, and {peak / 1e9:.2f} GB in the largest process.\n"
        f"A round, with its share of validation: {seconds / rounds:.3f} s, and for each node "
        f"{down / rounds / nodes:.3f} MB down and {up / rounds / nodes:.3f} MB up."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--nodes", type=int, default=3)
    parser.add_argument("--task", default="rating")
    parser.add_argument("--users", type=int)
    given, flags = parser.parse_known_args()
    dataset = by_item_id(read([given.source]))
    everyone = np.arange(len(dataset.users))
    trained = everyone[everyone % 5 > 0]
    trained = np.resize(trained, given.users or len(trained))
    names = Ids(tuple(map(str, range(len(trained)))))
    with tempfile.TemporaryDirectory() as scratch:
        folder, real = Path(scratch, "data"), Path(scratch, "real")
        write_folder(replace(dataset.take_users(trained), users=names), folder)
        timed_demo(folder, real, given.nodes, [f"--task={given.task}", *flags])
        if not given.users:
            compare(folder, newcomer.load(real), dataset.profiles.take(everyone[::5]))


def compare(folder: Path, real: newcomer.Recommender, newcomers: newcomer.Profiles) -> None:
    from newcomer.deployment.node.marking import marked

    task, catalog = real.model.task, real.dataset.catalog
    simulated = newcomer.fit(
        folder, model=real.model, text_model=catalog.text and catalog.text.model
    )
    events = real.scorer.feedback.events(newcomers)
    for name, recommender in {"federate demo": real, "fit": simulated}.items():
        total, count = marked(recommender.scorer, events, task, len(catalog))
        mean = total / count
        print(f"{name}: " + (f"RMSE {mean**0.5:.5f}" if task == "rating" else f"NDCG {mean:.5f}"))


if __name__ == "__main__":
    main()
