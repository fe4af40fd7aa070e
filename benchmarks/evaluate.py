"""The quality, time and memory of `newcomer evaluate` on MovieLens-1M.

NEWCOMER_DATA=folder python benchmarks/evaluate.py [--graph] [MODEL...]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODELS = ("popular", "ease", "knn", "als")
OUTPUTS = ("json", "report", "per-user", "save-split")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=MODELS, help=f"({' '.join(MODELS)})")
    parser.add_argument("--graph", action="store_true", help="read the folder ml-1m-kg too")
    parser.add_argument("--keep", type=Path, help="a folder to keep the outputs in")
    given = parser.parse_args()
    if not (data := os.environ.get("NEWCOMER_DATA")):
        parser.error("set NEWCOMER_DATA to the folder that holds ml-1m")
    command = [Path(sys.executable).with_name("newcomer"), "evaluate", Path(data, "ml-1m")]
    command += [Path(data, "ml-1m-kg")] if given.graph else []
    command += [f"--model={model}" for model in given.models]
    with tempfile.TemporaryDirectory() as scratch:
        folder, start = given.keep or scratch, time.perf_counter()
        subprocess.run([*command, *(f"--{o}={Path(folder, o)}" for o in OUTPUTS)], check=True)
        seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"\n{seconds:.0f} s on the clock, {used.ru_utime + used.ru_stime:.0f} s of processor time, "
        f"{peak / 1e9:.2f} GB at the peak"
    )


if __name__ == "__main__":
    main()
