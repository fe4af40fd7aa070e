"""Progress of long work, on standard error."""

import math
import sys
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

_quiet_seconds = 2.0


def progress(description: str, total: int, unit: str = "step") -> "tqdm[NoReturn]":
    """A bar to use in a `with` block. Short work shows none, and a log gets few lines."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        delay=_quiet_seconds,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        leave=False,
    )


def hide_progress() -> None:
    """From now on, in a process whose standard error is read by programs."""
    global _quiet_seconds
    _quiet_seconds = math.inf
