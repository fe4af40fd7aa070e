"""The time and memory of `newcomer evaluate` for popular, ease, knn and als on MovieLens-1M.

NEWCOMER_DATA=folder python benchmarks/evaluate.py
"""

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
    if not (data := os.environ.get("NEWCOMER_DATA")):
        sys.exit("Set NEWCOMER_DATA to the folder that holds ml-1m.")
    command = [Path(sys.executable).with_name("newcomer"), "evaluate", Path(data, "ml-1m")]
    command += [f"--model={model}" for model in MODELS]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([*command, *(f"--{o}={Path(folder, o)}" for o in OUTPUTS)], check=True)
        seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"\n{seconds:.0f} s on the clock, {used.ru_utime + used.ru_stime:.0f} s of processor time, "
        f"{peak / 1e9:.2f} GB at the peak. The target is about 120 s and under 3 GB."
    )


if __name__ == "__main__":
    main()
