"""The served model's file: noticing a new one, and taking forgotten people out of it."""

import hashlib
import os
import secrets
import shutil
from pathlib import Path

from newcomer.core.atomic import sync_folder
from newcomer.core.dataset import digest
from newcomer.core.events import heirs_of
from newcomer.data.changes import with_exported_people
from newcomer.data.service_export import ServiceExport
from newcomer.data.tombstones import new_tombstones
from newcomer.recommender.recommender import Recommender, load
from newcomer.service.store.changes import last_owners
from newcomer.service.store.store import Store


class ModelFile:
    """`fitted` is what the file should hold."""

    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, stamp_of(path)
        self.fitted, self._is_behind = load(path), False
        # Tells this fit from others, and stays the same when someone is taken out.
        self.identity = _header_digest(path)

    def is_replaced(self) -> bool:
        return stamp_of(self.path) != self._stamp

    def forget(self, store: Store) -> bool:
        """Rewrite it if it names someone who was forgotten, and say whether that was done.

        `fitted` loses them even if the file cannot be written.
        """
        self.identity = (store.get(f"rewritten {self.identity}") or self.identity.encode()).decode()
        dataset = self.fitted.dataset
        applied = {(bytes.fromhex(each.subject), each.step) for each in dataset.tombstones}
        pending = {e.subject for e in store.forgettings() if (e.subject, e.step) not in applied}
        targets = (tombstone.into for tombstone in dataset.tombstones if tombstone.into)
        if pending and not pending.isdisjoint(map(digest, (*dataset.users, *targets))):
            export = ServiceExport.of_tombstones(last_owners(store.tombstones(pending)))
            dataset, _ = with_exported_people(dataset, export)
            heirs = heirs_of(new_tombstones(self.fitted.dataset, dataset))
            scorer = self.fitted.scorer.reassigned(heirs)
            self.fitted, self._is_behind = Recommender(self.fitted.model, dataset, scorer), True
        return self._is_behind and self._write(store)

    def _write(self, store: Store) -> bool:
        """Never over a new fit that arrived meanwhile."""
        target = Path(os.path.realpath(self.path))
        draft = target.with_name(f".newcomer-{secrets.token_hex(6)}.part")
        try:
            self.fitted.save(draft)
            store.put(f"rewritten {_header_digest(draft)}", self.identity.encode())
            if self.is_replaced():
                return False
            shutil.copymode(target, draft)
            with draft.open("rb") as file:
                draft.replace(target)
                self._is_behind, self._stamp = False, stamp_of(file.fileno())
            sync_folder(target.parent)
            return True
        finally:
            draft.unlink(missing_ok=True)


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
