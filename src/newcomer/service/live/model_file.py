"""The served model's file: noticing a new one, and taking forgotten people out of it."""

import hashlib
import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from newcomer.core.atomic import replacing
from newcomer.core.dataset import Dataset, digest
from newcomer.core.events import heirs_of
from newcomer.data.changes import with_exported_people
from newcomer.data.service_export import ServiceExport
from newcomer.data.tombstones import new_tombstones
from newcomer.recommender.recommender import Recommender, load
from newcomer.service.store.changes import Entry, last_owners
from newcomer.service.store.store import Store


class FilePeople:
    """Whom a model file names, by the subjects that stand for them in the store."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._applied = {(bytes.fromhex(each.subject), each.step) for each in dataset.tombstones}
        self.tombstoned = {subject for subject, _ in self._applied}

    @cached_property
    def users(self) -> dict[bytes, str]:
        return {digest(name): name for name in self.dataset.users}

    def has_applied(self, tombstone: Entry) -> bool:
        return (tombstone.subject, tombstone.step) in self._applied

    def starts_anew(self, tombstone: Entry) -> bool:
        """Has the file carried it out, and has a later history of that person?"""
        return self.has_applied(tombstone) and tombstone.subject in self.users

    def names(self, subject: bytes) -> bool:
        return subject in self.users or subject in self._merge_targets

    @cached_property
    def _merge_targets(self) -> set[bytes]:
        return {digest(each.into) for each in self.dataset.tombstones if each.into}


class ModelFile:
    """`fitted` is what the file should hold."""

    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, stamp_of(path)
        self.fitted, self._is_behind = load(path), False
        self.people = FilePeople(self.fitted.dataset)
        # Tells this fit from others, and stays the same when someone is taken out.
        self.identity = _header_digest(path)

    def is_replaced(self) -> bool:
        return stamp_of(self.path) != self._stamp

    def forget(self, store: Store) -> bool:
        """Rewrite it if it names someone who was forgotten, and say whether that was done.

        `fitted` loses them even if the file cannot be written.
        """
        self.identity = (store.get(f"rewritten {self.identity}") or self.identity.encode()).decode()
        # All of them: forgetting someone turns the earlier merges into them into forgettings.
        pending = {e.subject for e in store.forgettings() if not self.people.has_applied(e)}
        if any(map(self.people.names, pending)):
            export = ServiceExport.of_tombstones(last_owners(store.tombstones(pending)))
            dataset, _ = with_exported_people(self.fitted.dataset, export)
            heirs = heirs_of(new_tombstones(self.fitted.dataset, dataset))
            scorer = self.fitted.scorer.reassigned(heirs)
            self.fitted, self._is_behind = Recommender(self.fitted.model, dataset, scorer), True
            self.people = FilePeople(dataset)
        return self._is_behind and self._write(store)

    def _write(self, store: Store) -> bool:
        """Never over a new fit that arrived meanwhile."""
        with ExitStack() as opened:
            with replacing(self.path) as draft:
                self.fitted.save(draft)
                store.put(f"rewritten {_header_digest(draft)}", self.identity.encode())
                if self.is_replaced():
                    draft.unlink()
                    return False
                written = opened.enter_context(draft.open("rb"))
            # Renaming changes a stamp, and the path may be another file's by now.
            self._is_behind, self._stamp = False, stamp_of(written.fileno())
        return True


def _header_digest(path: Path) -> str:
    """The start of a model file has the checksum of all of it."""
    with path.open("rb") as file:
        return hashlib.sha256(file.read(256)).hexdigest()


def stamp_of(file: Path | int) -> tuple[int, ...]:
    """Changes whenever the file does."""
    try:
        found = os.stat(file)  # noqa: PTH116
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_ctime_ns
