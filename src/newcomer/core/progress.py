"""Progress of long work, on standard error."""

import sys
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

_QUIET_SECONDS = 2


def progress(description: str, total: int, unit: str = "step") -> "tqdm[NoReturn]":
    """A bar to use in a `with` block. Short work shows none, and a log gets few lines."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        delay=_QUIET_SECONDS,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        leave=False,
    )
