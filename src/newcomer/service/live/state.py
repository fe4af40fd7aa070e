"""One model file, kept up with the store."""

import time
from collections.abc import Callable, Sequence
from threading import Lock

import sqlalchemy as sql

from newcomer.core.progress import progress
from newcomer.recommender.recommender import Recommender
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.model import LiveModel, Snapshot
from newcomer.service.live.model_file import ModelFile
from newcomer.service.live.people import LiveProfiles
from newcomer.service.store import schema
from newcomer.service.store.changes import Entry
from newcomer.service.store.store import Store
from newcomer.storage import record_file

# A start reads so many of the latest entries about people. Older ones are read when needed.
RECENT_ENTRIES = 200_000
# As a multiple of the time worked, and in seconds.
_REST, _LONGEST_REST = 4, 0.5


class Follower:
    """Applies each entry of a journal once, in order."""

    def __init__(
        self, store: Store, journal: sql.Table, apply: Callable[[Sequence[Entry]], None], step: int
    ) -> None:
        self._store, self._journal, self._apply = store, journal, apply
        self.step, self._lock = step, Lock()

    def catch_up(self, after_page: Callable[[int], object] = int) -> None:
        with self._lock:
            for page in self._store.since(self._journal, self.step):
                self._apply(page)
                self.step = page[-1].step
                after_page(len(page))


class ServingState:
    """People and items are followed apart, so that no event waits for an item to be placed."""

    def __init__(self, file: ModelFile, store: Store, encoder: Encoder, snapshot_name: str) -> None:
        self._file, self._store, self._snapshot_name = file, store, snapshot_name
        start = store.step_before(RECENT_ENTRIES)
        snapshot = self._stored_snapshot() if start else None
        self.model = LiveModel(file.fitted, encoder, snapshot)
        self.people = LiveProfiles(file.fitted.dataset, store, from_start=not start)
        start = min(start, snapshot.step) if snapshot else start
        self.followers = {
            schema.items: Follower(store, schema.items, self.model.apply_items, 0),
            schema.people: Follower(store, schema.people, self._apply_people, start),
        }
        # How many entries have been read, counting those passed over, and how many when last saved.
        self._read = RECENT_ENTRIES if start else 0
        self._saved = (self._read, snapshot.step) if snapshot else (0, 0)

    @property
    def recommender(self) -> Recommender:
        return self.model.recommender

    def save_snapshot(self) -> None:
        """If many entries or a forgetting came since the last. A short journal needs none."""
        read, step = self._saved
        is_stale = (
            self._read - read >= RECENT_ENTRIES // 2 or 0 < step < self.people.last_forgetting
        )
        if is_stale and (snapshot := self.model.snapshot(self._file.identity)):
            self._store.put(self._snapshot_name, record_file.to_bytes(snapshot._asdict()))
            self._saved = self._read, snapshot.step

    def catch_up(self, *, throttled: bool = False) -> None:
        """If `throttled`, it rests after each page, since no other thread runs meanwhile."""
        with progress("Reading the store", total=0, unit="change") as bar:
            worked = time.thread_time()

            def after_page(count: int) -> None:
                nonlocal worked
                bar.update(count)
                if throttled:
                    time.sleep(min(_REST * (time.thread_time() - worked), _LONGEST_REST))
                    worked = time.thread_time()

            for follower in self.followers.values():
                follower.catch_up(after_page)
        self.model.reassign()

    def _apply_people(self, entries: Sequence[Entry]) -> None:
        self.model.apply_people(entries, self.people.apply(entries), self.people.starts_anew)
        self._read += len(entries)

    def _stored_snapshot(self) -> Snapshot | None:
        content = self._store.get(self._snapshot_name)
        fields = content and record_file.from_bytes(content)
        return Snapshot(**fields) if fields and fields["model"] == self._file.identity else None
