"""Refusing a job that cannot fit in memory, before it starts."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from newcomer.core.errors import InputError

# Asking the system costs more than a small job does.
_SMALL = 100e6
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class MemoryEstimate(NamedTuple):
    """Bytes beyond what is held already, and how to need fewer. It errs low, so as to refuse no
    job that would have fitted.
    """

    size: float = 0
    cure: str = ""

    def check(self, job: str) -> None:
        if self.size > _SMALL and self.size > (free := free_bytes()):
            sizes = f"about {self.size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free"
            raise InputError(f"{job} needs {sizes}", self.cure)


def free_bytes() -> float:
    """The least of what the machine, the container and `ulimit` leave this process."""
    import psutil

    process = psutil.Process(os.getpid())
    held, free = (
        process.memory_info(),
        [psutil.virtual_memory().available + psutil.swap_memory().free],
    )
    for path in _CONTAINER_LIMITS:
        # With no limit, the file is missing or says "max".
        with suppress(OSError, ValueError):
            free.append(int(Path(path).read_text()) - held.rss)
    if sys.platform == "linux" and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - held.vms)
    if sys.platform == "linux" and (limit := process.rlimit(psutil.RLIMIT_DATA)[0]) > 0:
        free.append(limit - held.data)
    return float(max(min(free), 0))
