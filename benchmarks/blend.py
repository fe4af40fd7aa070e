"""The blend's time and memory on MovieLens-1M with its graph: fitting, one list, and many.

NEWCOMER_DATA=folder python benchmarks/blend.py [--fast] [--model FILE]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import newcomer

VISITS, CLICKS = 500, 5


def fit(out: Path, *, fast: bool) -> None:
    sources = [Path(os.environ["NEWCOMER_DATA"], name) for name in ("ml-1m", "ml-1m-kg")]
    command = [Path(sys.executable).with_name("newcomer"), "fit", *sources, "--out", out]
    start = time.perf_counter()
    subprocess.run([*command, *["--fast"] * fast], check=True)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"fit: {seconds:.0f} s on the clock, {used.ru_utime + used.ru_stime:.0f} s of processor "
        f"time, {peak / 1e9:.2f} GB at the peak, a file of {out.stat().st_size / 1e6:.0f} MB"
    )


def serve(model: Path) -> None:
    shop, rng = newcomer.load(model), np.random.default_rng(0)
    likes, ids = shop.dataset.profiles.likes, shop.dataset.catalog.items
    times = []
    for person in rng.choice(len(likes), VISITS):
        liked = ids.take(likes.take(np.array([person])).items[:CLICKS])
        start = time.perf_counter()
        shop.recommend(liked=liked)
        times.append(1000 * (time.perf_counter() - start))
    median, slow = np.percentile(times, [50, 95])
    print(f"one list from {CLICKS} clicks: {median:.2f} ms at the median, {slow:.2f} ms at 95%")
    start = time.perf_counter()
    count = len(shop.recommend_many())
    print(f"all {count:,} known users: {count / (time.perf_counter() - start):,.0f} lists a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fast", action="store_true", help="leave out the slow signals")
    parser.add_argument("--model", type=Path, help="keep the model here, or use it if it exists")
    given = parser.parse_args()
    if not os.environ.get("NEWCOMER_DATA"):
        parser.error("set NEWCOMER_DATA to the folder that holds ml-1m and ml-1m-kg")
    with tempfile.TemporaryDirectory() as scratch:
        model = given.model or Path(scratch, "model")
        if not model.exists():
            fit(model, fast=given.fast)
        serve(model)


if __name__ == "__main__":
    main()
