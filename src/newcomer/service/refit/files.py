"""Putting a new fit in its place, and keeping the last one, with no forgotten user in either."""

import glob
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from newcomer.core.atomic import atomic_write, sync_folder
from newcomer.core.errors import InputError
from newcomer.core.fingerprint import fingerprint
from newcomer.core.model import Model
from newcomer.core.progress import progress
from newcomer.models import registry
from newcomer.recommender.recommender import Recommender, load
from newcomer.service.live.model_file import ModelFile, stamp_of
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

# A refit that is killed holds the next one up for this long.
LEASE, LEASE_SECONDS = "refit", 20
# Where forgettings never pause, a refit must still end. The service then takes out the last ones.
_TRIES = 5


class Original(NamedTuple):
    """The model file that a refit started from."""

    path: Path
    stamp: tuple[int, ...]
    fitted: Recommender

    @classmethod
    def read(cls, path: Path) -> "Original":
        return cls(path, stamp_of(path), load(path))

    def was_rewritten_as(self, other: Recommender) -> bool:
        """Whether `other` is this very fit, with forgotten users taken out since."""
        before, after = self.fitted.dataset, other.dataset
        return (
            other.model == self.fitted.model
            and len(after.tombstones) > len(before.tombstones)
            and len(after.profiles.items) <= len(before.profiles.items)
            and fingerprint([after.catalog, after.receipts.tables])
            == fingerprint([before.catalog, before.receipts.tables])
        )


def check_refittable(model: Model, path: Path) -> None:
    if model.federated:
        cause = f"cannot be refitted: {model.name} is federated, so its file holds no histories"
        raise InputError(cause, "Train it again with `fit` or `federate`.", path)
    registry.check_installed(model)


def previous_of(model: Path) -> Path:
    return Path(f"{os.path.realpath(model)}.previous")


def install(new: Recommender, original: Original, store: Store, out: Path) -> bool:
    """False if `out` is the original, and someone has put another fit there meanwhile."""
    target = Path(os.path.realpath(out))
    in_place = target == Path(os.path.realpath(original.path))
    with tempfile.TemporaryDirectory(prefix=_drafts_prefix(target), dir=target.parent) as drafts:
        draft, previous = Path(drafts, "new"), Path(drafts, "previous")
        new.save(draft)
        for tries_left in reversed(range(_TRIES)):
            step = max((entry.step for entry in store.forgettings()), default=0)
            stamp = stamp_of(target)
            if in_place:
                _copy(target, previous)
                old = ModelFile(previous)
                if stamp != original.stamp and not original.was_rewritten_as(old.fitted):
                    return False
                old.forget(store)
            ModelFile(draft).forget(store)
            if target.exists():
                shutil.copymode(target, draft)
            # In a turn to write, nobody can be forgotten between the last look and the renaming.
            with suppress(UnavailableError), store.writing() if tries_left else nullcontext():
                if not tries_left or (stamp == stamp_of(target) and not store.forgettings(step)):
                    if in_place:
                        previous.replace(previous_of(target))
                    draft.replace(target)
            if not draft.exists():
                break
    sync_folder(target.parent)
    return True


def leftovers(model: Path) -> list[Path]:
    """The drafts of a refit that is under way, or was killed."""
    target = Path(os.path.realpath(model))
    return list(target.parent.glob(f"{glob.escape(_drafts_prefix(target))}*"))


@contextmanager
def refit_lease(store: Store, *models: Path) -> Iterator[None]:
    """Wait until no other refit is under way, and delete what a killed one left."""
    with progress("Waiting for another refit", total=0, unit="second") as bar:
        while not store.lease(LEASE, LEASE_SECONDS):
            time.sleep(1)
            bar.update()
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 5):
            with suppress(UnavailableError):
                store.lease(LEASE, LEASE_SECONDS)

    (renewing := threading.Thread(target=renew, daemon=True)).start()
    try:
        for folder in chain.from_iterable(map(leftovers, models)):
            shutil.rmtree(folder)
        yield
    finally:
        done.set()
        renewing.join()
        with suppress(UnavailableError):
            store.lease(LEASE, 0)


def _drafts_prefix(target: Path) -> str:
    return f".{target.name}.drafts-"


def _copy(source: Path, copy: Path) -> None:
    """Unlike `shutil.copy`, it is on the disk when this returns."""
    with source.open("rb") as old, atomic_write(copy) as new:
        shutil.copyfileobj(old, new)
    shutil.copymode(source, copy)
