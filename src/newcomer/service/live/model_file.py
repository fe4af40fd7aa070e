"""The served model's file: noticing a new one, and taking forgotten people out of it."""

import os
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from newcomer.core.atomic import sync_folder
from newcomer.core.dataset import digest
from newcomer.core.events import heirs_of
from newcomer.data.changes import with_exported_people
from newcomer.data.tombstones import new_tombstones
from newcomer.recommender.recommender import Recommender, load
from newcomer.service.export import exported
from newcomer.service.store.changes import Entry


class ModelFile:
    """`fitted` is what the file held when it was last read or written here."""

    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, stamp_of(path)
        self.fitted = load(path)

    def is_replaced(self) -> bool:
        return stamp_of(self.path) != self._stamp

    def forget(self, tombstones: Sequence[Entry]) -> bool:
        """Rewrite it if it names someone who was forgotten, and say whether that was done."""
        dataset, export = self.fitted.dataset, exported(tombstones, [])
        targets = (tombstone.into for tombstone in dataset.tombstones if tombstone.into)
        named = {digest(name).hex() for name in (*dataset.users, *targets)}
        applied = {tombstone.key for tombstone in dataset.tombstones}
        pending = (each for each in export.tombstones if each.key not in applied)
        if not any(each.into is None and each.subject in named for each in pending):
            return False
        dataset, _ = with_exported_people(dataset, export)
        scorer = self.fitted.scorer.reassigned(
            heirs_of(new_tombstones(self.fitted.dataset, dataset))
        )
        return self._write(Recommender(self.fitted.model, dataset, scorer.forgetting(dataset)))

    def _write(self, fitted: Recommender) -> bool:
        """Never over a new fit that arrived meanwhile."""
        target = Path(os.path.realpath(self.path))
        draft = target.with_name(f".newcomer-{secrets.token_hex(6)}.part")
        try:
            fitted.save(draft)
            if self.is_replaced():
                return False
            shutil.copymode(target, draft)
            with draft.open("rb") as file:
                draft.replace(target)
                self.fitted, self._stamp = fitted, stamp_of(file.fileno())
            sync_folder(target.parent)
            return True
        finally:
            draft.unlink(missing_ok=True)


def stamp_of(file: Path | int) -> tuple[int, ...]:
    """Changes whenever the file does."""
    try:
        found = os.stat(file)  # noqa: PTH116
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_ctime_ns
