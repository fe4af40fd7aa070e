"""How many cores this process may use, and how the numerical libraries are told.

`import newcomer` runs this, so it imports none of them.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

# OpenMP's is read by PyTorch, implicit and scikit-learn. Rayon runs the text model's tokenizer.
_POOL_SIZES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)
# A thread that spins while it waits takes the core from the very thread that it waits for.
_SLEEP_WHEN_IDLE = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}


@cache
def cpu_count() -> int:
    """The cores that this process may run on, or its container's CPU limit if that is less."""
    return min([_allowed_cpus(), *_cpu_quotas(Path("/"))])


def thread_count() -> int:
    """For our own kernels: the user's variable, or else `cpu_count`."""
    return _asked("NUMBA_NUM_THREADS") or _asked("OMP_NUM_THREADS") or cpu_count()


def thread_variables(threads: int) -> dict[str, str]:
    """The environment that keeps a new process to so many threads."""
    return dict.fromkeys((*_POOL_SIZES, "NUMBA_NUM_THREADS"), str(threads))


def configure_threads() -> None:
    """Most pools would count the machine's cores, and spin. What the user has set stays."""
    for name, value in _SLEEP_WHEN_IDLE.items():
        os.environ.setdefault(name, value)
    threads = _asked("OMP_NUM_THREADS") or cpu_count()
    if threads < _allowed_cpus():
        for name in _POOL_SIZES:
            os.environ.setdefault(name, str(threads))
        _shrink_loaded_pools(threads)


def _shrink_loaded_pools(threads: int) -> None:
    """A library reads the environment only as it is loaded."""
    if "numpy" in sys.modules:
        from threadpoolctl import ThreadpoolController

        for pool in ThreadpoolController().lib_controllers:
            most = _asked(f"{pool.internal_api.upper()}_NUM_THREADS") or threads
            pool.set_num_threads(min(pool.num_threads, most))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(min(torch.get_num_threads(), threads))


def _asked(name: str) -> int:
    """OpenMP allows a list, of which the first number counts."""
    value = os.environ.get(name, "").partition(",")[0].strip()
    return int(value) if value.isdecimal() else 0


def _allowed_cpus() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _cpu_quotas(root: Path) -> Iterator[int]:
    """Of this process's control group and of those above it, in both versions, rounded up."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            group = Path(path.lstrip("/"))
            for each in group, *group.parents:
                folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / each
                # With no limit, the file is missing, or the quota is "max" or -1.
                with suppress(OSError, ValueError):
                    words = " ".join((folder / name).read_text() for name in files).split()
                    quota, period = map(int, words)
                    if quota > 0:
                        yield math.ceil(quota / period)
