"""What a node keeps on its own disk, and writes before any reply that depends on it leaves."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from newcomer.core.arrays import Floats
from newcomer.core.atomic import sync_folder
from newcomer.core.errors import InputError
from newcomer.core.ids import Ids
from newcomer.core.stored import Stored
from newcomer.deployment.node.budget import Ledger
from newcomer.storage import record_file

_FILE = "memory"


@dataclass(frozen=True, eq=False)
class NodeMemory(Stored):
    """`private` has a row for each of `users` in `run`. `reply` was sent on the last `occasion`.

    A round that is asked again gets that reply again, and so costs no privacy and no second step.
    """

    ledger: Ledger = field(default_factory=Ledger)
    run: str = ""
    users: Ids = field(default_factory=Ids)
    private: dict[str, Floats] = field(default_factory=dict)
    occasion: str = ""
    reply: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))

    @classmethod
    def load(cls, folder: Path) -> "NodeMemory":
        cure = (
            "Restore it from a backup. Without it, the node forgets the budget that it has spent."
        )
        return record_file.load(folder / _FILE, cls, cure) or cls()

    def save(self, folder: Path) -> None:
        record_file.save(folder / _FILE, self)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Two nodes with one ledger would each spend all of it."""
    try:
        new = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for each in new:
            sync_folder(each.parent)
        lock = (folder / "lock").open("w")
    except OSError as error:
        cure = "Give --state with a folder that may be written to, and keep it between runs."
        raise InputError(f"cannot be written ({error.strerror})", cure, folder) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            cure = "Stop that one, or give each node a key and a --state of its own."
            raise InputError("is in use by another node", cure, folder) from error
        yield
