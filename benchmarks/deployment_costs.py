"""What `federate demo` costs, and how near it comes to `fit`.

    python benchmarks/deployment_costs.py SOURCE [--users 100000] [THE DEMO'S FLAGS]

Every fifth user is kept out of training, to validate both models. With `--users`, the others are
copied until there are that many, which measures the cost alone.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

import newcomer
from newcomer.core.catalog import Ids
from newcomer.core.profiles import Profiles
from newcomer.data.reading import read
from newcomer.data.writing import write_folder
from newcomer.federated.deployment.clients import validate
from newcomer.federated.privacy.datasets import by_item_id

NEWCOMER = Path(sys.executable).with_name("newcomer")
VALIDATION = re.compile(r"Round (\d+) of .* ([\d,.]+) MB sent, ([\d,.]+) MB received, .*validation")


def processor_seconds(demo: psutil.Popen) -> list[float]:
    """Of the server, and of all the nodes with their SuperNodes."""
    seconds = Counter()
    for process in demo.children(recursive=True):
        seconds["server" in process.cmdline()] += sum(process.cpu_times()[:2])
    return [seconds[True], seconds[False]]


def measure_demo(source: Path, out: Path, nodes: int, flags: list[str]) -> None:
    command = [NEWCOMER, "federate", "demo", source, "--out", out, f"--nodes={nodes}", *flags]
    start, readings = time.perf_counter(), []
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
        for line in demo.stderr:
            # The processes end after the tenth, so rounds are measured from the first to the ninth.
            if (found := VALIDATION.search(line)) and len(readings) < 9:
                figures = [float(figure.replace(",", "")) for figure in found.groups()]
                readings.append([*figures, time.perf_counter(), *processor_seconds(demo)])
    if demo.returncode:
        sys.exit(f"The demo failed: {line}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    rounds, *totals = np.subtract(readings[-1], readings[0])
    down, up, seconds, of_server, of_nodes = np.divide(totals, rounds)
    print(
        f"In all: {time.perf_counter() - start:.0f} s, and {peak / 1e9:.2f} GB in the largest "
        f"process.\nA round, with its share of validation: {seconds:.3f} s. For each node, "
        f"{down / nodes:.3f} MB down and {up / nodes:.3f} MB up.\n"
        f"Its processor time: {of_server:.3f} s on the server, {of_nodes:.3f} s on all the nodes."
    )


def compare(folder: Path, real: newcomer.Recommender, newcomers: Profiles) -> None:
    task, catalog = real.model.task, real.dataset.catalog
    text_model = catalog.text and catalog.text.model
    simulated = newcomer.fit(folder, model=real.model, text_model=text_model)
    events = real.scorer.feedback.events(newcomers)
    for name, recommender in {"federate demo": real, "fit": simulated}.items():
        total, count = validate(recommender.scorer, events, task, len(catalog))
        mean = total / count
        print(f"{name}: " + (f"RMSE {mean**0.5:.5f}" if task == "rating" else f"NDCG {mean:.5f}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--nodes", type=int, default=3)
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
        measure_demo(folder, real, given.nodes, flags)
        if not given.users:
            compare(folder, newcomer.load(real), dataset.profiles.take(everyone[::5]))


if __name__ == "__main__":
    main()
