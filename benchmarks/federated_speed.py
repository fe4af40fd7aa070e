"""The speed and memory of the default `fr-csu` on MovieLens-1M, for both tasks.

    NEWCOMER_DATA=folder python benchmarks/federated_speed.py

All runs on one thread, and times are processor time, so that other work disturbs them less.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from newcomer.core.cpus import thread_variables

TASKS = ("ranking", "rating")
REPEATS = 5

COLD_CLIENT = """
import json, sys, time
import numpy as np
import newcomer

model = newcomer.load(sys.argv[1])
items, rng, times = model.dataset.catalog.items.names, np.random.default_rng(0), {}
for count in (5, 50, 500):
    for _ in range(200):
        liked = [items[n] for n in rng.choice(len(items), count, replace=False)]
        start = time.process_time()
        model.recommend(liked=liked, attributes={"gender": "F", "age": 25})
        times.setdefault(count, []).append(time.process_time() - start)
assert "torch" not in sys.modules
print(json.dumps({count: np.median(each) for count, each in times.items()}))
"""


def whole_fit(source: Path, task: str, model: Path) -> str:
    command = [Path(sys.executable).with_name("newcomer"), "fit", source, "--out", model]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--model=fr-csu", f"--task={task}"], stdout=sys.stderr) as fit:
        _, status, used = os.wait4(fit.pid, 0)
    if status:
        sys.exit("The fit failed.")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"A fit: {time.perf_counter() - start:.0f} s on the clock, "
        f"{used.ru_utime + used.ru_stime:.0f} s of processor time, {peak / 1e9:.2f} GB"
    )


def cold_client(model: Path) -> str:
    printed = subprocess.check_output([sys.executable, "-c", COLD_CLIENT, model])
    each = (f"{1e3 * t:.1f} ms with {count}" for count, t in json.loads(printed).items())
    return f"A cold client, fitted and listed without PyTorch: {', '.join(each)} events"


def one_round(source: Path, task: str) -> str:
    import numpy as np

    from newcomer.data.reading import read
    from newcomer.federated.engine.client import Clients, Mechanism, run_clients
    from newcomer.federated.engine.messages import TRAIN
    from newcomer.federated.engine.rng import ClientRng
    from newcomer.models.spec import build_model
    from plain_loop import last_request, summed_gradients

    dataset, model = read([source]), build_model("fr-csu:rounds=10", task=task)
    public = model.public(dataset)
    request, local = last_request(model, dataset), model.local_tasks(public)[TRAIN]
    events = public.feedback.events(dataset.profiles)
    events = events.take(np.flatnonzero(events.lengths)[::10])
    clients, everyone = (
        Clients(events, ClientRng.by_position(0, len(events))),
        np.arange(len(events)),
    )
    ways = (
        lambda: run_clients(local, request, clients, everyone, Mechanism()).sums,
        lambda: summed_gradients(local, request, clients),
    )
    times, sums = ([], []), [{}, {}]
    for _ in range(REPEATS):
        for number, way in enumerate(ways):
            start = time.process_time()
            sums[number] = way()
            times[number].append(time.process_time() - start)
    ours, plain = (len(events) / median(each) for each in times)
    gap = max(float((sums[0][n] - total).norm() / total.norm()) for n, total in sums[1].items())
    return (
        f"Clients a second: {ours:,.0f} in the simulator and {plain:,.0f} in a plain loop, "
        f"{ours / plain:.1f} times as many. Their sums differ by {gap:.2%} at most"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds-only", action="store_true", help="leave out the whole fits")
    given = parser.parse_args()
    if not (data := os.environ.get("NEWCOMER_DATA")):
        parser.error("set NEWCOMER_DATA to the folder that holds ml-1m")
    os.environ.update(thread_variables(1))
    source, lines = Path(data, "ml-1m"), {task: [] for task in TASKS}
    # The fits come first, since a child's peak memory starts from its parent's.
    for task in () if given.rounds_only else TASKS:
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch, "model")
            lines[task] += [whole_fit(source, task, model), cold_client(model)]
    for task in TASKS:
        print(f"{task}:", *lines[task], one_round(source, task), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
