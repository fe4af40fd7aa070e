"""The time and memory that it takes to read a large log, against plain Polars.

python benchmarks/reading.py [--rows N] [--text-ids] [--dates] [--keep FILE]

The log is simulated, in no order of user or time. Each reader runs in a process of its own.
"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from measuring import Cost
from newcomer.core.subprocesses import run_in_subprocess
from newcomer.data.reading import read

USERS, ITEMS = 200_000, 50_000


def simulate(path: Path, rows: int, text_ids: bool = False, dates: bool = False) -> None:
    random = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "user": random.integers(USERS, size=rows),
            "item": (ITEMS * random.random(rows) ** 3).astype(int),
            "rating": random.integers(1, 11, size=rows) / 2,
            "timestamp": random.integers(1_500_000_000, 1_700_000_000, size=rows),
        }
    )
    if text_ids:
        log = log.with_columns(user=pl.format("u{}", "user"), item=pl.format("SKU-{}", "item"))
    if dates:
        log = log.with_columns(pl.from_epoch("timestamp").dt.to_string("%F %T"))
    log.write_csv(path)


def plain_polars(path: Path) -> int:
    """Polars takes ids of digits for numbers, which is quicker than keeping 007 apart from 7."""
    log = pl.read_csv(path, try_parse_dates=True)
    ids = pl.col("user", "item")
    is_text = log["user"].dtype == pl.String
    return len(
        log.with_columns(ids.cast(pl.Categorical).to_physical() if is_text else ids.rank("dense"))
    )


def newcomer(path: Path) -> int:
    return len(read(path).profiles.items)


def measured(reader, path: Path) -> Cost:
    start = time.perf_counter()
    reader(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


def compared(path: Path, runs: int = 3) -> list[Cost]:
    """For plain Polars and for us, the run of median time."""
    return [
        statistics.median_low(run_in_subprocess(measured, reader, path) for _ in range(runs))
        for reader in (plain_polars, newcomer)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--text-ids", action="store_true", help="like SKU-123, and not 123")
    parser.add_argument("--dates", action="store_true", help="like 2024-01-31 14:05:09")
    parser.add_argument("--keep", type=Path, help="a file to keep the log in, or to take it from")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = given.keep or Path(scratch, "interactions.csv")
        if not path.exists():
            run_in_subprocess(simulate, path, given.rows, given.text_ids, given.dates)
        print(f"{path.stat().st_size / 1e6:,.0f} MB; the median of {given.runs} runs")
        peers, ours = compared(path, given.runs)
    for name, cost in ("Polars", peers), ("newcomer", ours):
        print(f"{name:<10}{cost.seconds:6.1f} s{cost.gigabytes:6.2f} GB")
    print(f"{ours.seconds / peers.seconds:.1f} times plain Polars")


if __name__ == "__main__":
    main()
