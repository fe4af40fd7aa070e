"""Timing a call or a command, and a figure beside its target."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from statistics import median
from typing import NamedTuple

NEWCOMER = (sys.executable, "-m", "newcomer")
# Importing newcomer stops OpenMP's spinning, which a peer has on its own. This is GCC's default.
PEERS_OPENMP = {"GOMP_SPINCOUNT": "300000"}


class Result(NamedTuple):
    """A higher `ratio` is better. `figures` says what was measured."""

    name: str
    ratio: float
    target: float
    figures: str

    @classmethod
    def against(cls, name: str, ours: float, peers: float, target: float = 1) -> "Result":
        return cls(name, peers / ours, target, f"{_duration(ours)} against {_duration(peers)}")

    @classmethod
    def within(cls, name: str, measured: float, limit: float, unit: str) -> "Result":
        return cls(name, limit / measured, 1, f"{measured:.3g} of {limit:g} {unit}")

    def __str__(self) -> str:
        verdict = "met   " if self.ratio >= self.target else "MISSED"
        return f"{self.name:62}{self.ratio:8.3g}{self.target:8.3g}  {verdict}  {self.figures}"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost_of(*arguments: object, environment: Mapping[str, str] | None = None) -> Cost:
    """Of one `newcomer` command. A child starts at its parent's peak, so keep that small."""
    start, line = time.perf_counter(), [*NEWCOMER, *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, env=environment) as command:
        _, status, used = os.wait4(command.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command.args)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, peak / 1e9)


def median_seconds(call: Callable, arguments: Iterable) -> float:
    """Over one call for each argument. The first only warms it up."""
    times = []
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - start)
    return median(times[1:])


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
