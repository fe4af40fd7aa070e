"""Progress of long work, on standard error: a bar on a terminal, and a few lines in a log."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

_quiet_seconds = 2.0
# A line stays where a bar vanishes, so a log waits this many times as long.
_LOG_PATIENCE = 5
_LONGEST_GAP_SECONDS = 600


class Progress(Protocol):
    @property
    def n(self) -> float: ...

    def update(self, n: float = 1) -> object: ...

    def set_postfix_str(self, s: str, refresh: bool) -> None: ...


@contextmanager
def progress(description: str, total: int, unit: str = "step") -> Iterator[Progress]:
    """Short work shows nothing. A `total` of 0 is unknown."""
    # It may hold the name of a user's file.
    description = "".join(each if each.isprintable() else "?" for each in description)
    if not sys.stderr.isatty():
        yield _Lines(description, total, unit)
        return
    from tqdm import tqdm

    with tqdm(
        desc=description, total=total, unit=unit, delay=_quiet_seconds, mininterval=0.2, leave=False
    ) as bar:
        yield bar


def hide_progress() -> None:
    """From now on, in a process whose standard error is read by programs."""
    global _quiet_seconds
    _quiet_seconds = math.inf


class _Lines:
    """Each line comes when the work has lasted twice as long as at the line before."""

    def __init__(self, description: str, total: int, unit: str) -> None:
        self._description, self._unit, self._postfix = description, unit, ""
        self._of_total = f" of {total:,}" if total else ""
        self._began, self._due = time.monotonic(), _LOG_PATIENCE * _quiet_seconds
        self.n = 0.0

    def update(self, n: float = 1) -> None:
        self.n += n
        if (seconds := time.monotonic() - self._began) >= self._due:
            self._due = seconds + min(seconds, _LONGEST_GAP_SECONDS)
            done = f"{self._unit} {self.n:,.0f}{self._of_total} after {seconds:,.0f} s"
            print(f"{self._description}: {done}{self._postfix}.", file=sys.stderr, flush=True)

    def set_postfix_str(self, s: str, refresh: bool) -> None:
        self._postfix = f", {s}"
