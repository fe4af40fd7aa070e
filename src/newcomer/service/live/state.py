"""One model file, kept up with the store."""

import json
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock

import sqlalchemy as sql

from newcomer.core.progress import progress
from newcomer.recommender.recommender import Recommender
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.model import LiveModel, Snapshot
from newcomer.service.live.model_file import ModelFile
from newcomer.service.live.people import LiveProfiles
from newcomer.service.store import schema
from newcomer.service.store.changes import Entry, Event
from newcomer.service.store.store import Store
from newcomer.storage import record_file

# A start reads so many of the latest entries about people, or else those after a snapshot.
RECENT_ENTRIES = 100_000
_SAVING_SECONDS = 30
# With more than these waiting to be taken in, they would slow the reading of each page.
_MANY_TOMBSTONES = 10_000
# As a multiple of the time worked, and in seconds.
_REST, _LONGEST_REST = 4, 0.5


class Follower:
    """Applies each entry of a journal once, in order."""

    def __init__(
        self, store: Store, journal: sql.Table, apply: Callable[[Sequence[Entry]], None], step: int
    ) -> None:
        self._store, self._journal, self._apply = store, journal, apply
        self.step, self.count, self._lock = step, 0, Lock()

    def catch_up(self, after_page: Callable[[int], object] = int) -> None:
        with self._lock:
            for page in self._store.since(self._journal, self.step):
                self._advance(page)
                after_page(len(page))

    def take(self, entries: Sequence[Entry], after: int) -> None:
        """As `catch_up`, for entries just written: with none between, they need not be read."""
        with self._lock:
            if self.step == after:
                self._advance(entries)
        if self.step < entries[-1].step:
            self.catch_up()

    def _advance(self, entries: Sequence[Entry]) -> None:
        self._apply(entries)
        self.step, self.count = entries[-1].step, self.count + len(entries)


class ServingState:
    """People and items are followed apart, so that no event waits for an item to be placed.

    It `is_partial` if its live statistics lack older events, which a `whole` one reads too.
    """

    def __init__(
        self, file: ModelFile, store: Store, encoder: Encoder, name: str, *, whole: bool = False
    ) -> None:
        self._file, self._store, self._snapshot_name = file, store, f"{schema.SNAPSHOT} {name}"
        recent = store.step_before(RECENT_ENTRIES)
        snapshot = self._stored_snapshot() if recent else None
        self.model = LiveModel(file.fitted, encoder, snapshot)
        self.people = LiveProfiles(file.people, store, from_start=not recent)
        # People's entries up to this step are read when their histories are needed.
        start = recent = snapshot.step if snapshot else recent
        self.is_partial = bool(
            recent and not snapshot and file.fitted.model.live and not self._is_in_file(recent)
        )
        if whole and self.is_partial:
            start = bisect_left(range(recent), True, key=lambda step: not self._is_in_file(step))
            self.is_partial = False
        # No method of this state: in a cycle, a replaced model would stay in memory for good.
        apply_people = partial(_apply_people, self.people, self.model, recent)
        self.followers = {
            schema.items: Follower(store, schema.items, self.model.apply_items, 0),
            schema.people: Follower(store, schema.people, apply_people, start),
        }
        # After how many entries the next snapshot is due, and the step of the last.
        self._due = 0 if recent and not snapshot else RECENT_ENTRIES
        self._saved = snapshot.step if snapshot else 0

    @property
    def recommender(self) -> Recommender:
        return self.model.recommender

    def catch_up(
        self, *, throttled: bool = False, after_page: Callable[[], object] = lambda: None
    ) -> None:
        """If `throttled`, it rests after each page, for as long as the other threads have work."""
        items = self.followers[schema.items]
        with progress("Reading the store", total=0, unit="change") as bar:
            worked, others_worked = time.thread_time(), _time_of_other_threads()

            def rest(count: int) -> None:
                nonlocal worked, others_worked
                bar.update(count)
                after_page()
                own, others = time.thread_time() - worked, _time_of_other_threads() - others_worked
                worked, others_worked = worked + own, others_worked + others
                if throttled:
                    time.sleep(min(_REST * min(own, max(others, 0)), _LONGEST_REST))

            def after_people(count: int) -> None:
                items.catch_up()
                self.model.reassign(_MANY_TOMBSTONES)
                rest(count)

            items.catch_up(rest)
            self.followers[schema.people].catch_up(after_people)

    def save_snapshot(self) -> None:
        """If many entries or a forgetting came since the last, and no other replica has saved."""
        forgetting, read = self.people.last_forgetting, self.followers[schema.people].count
        is_due = read >= self._due or 0 < self._saved < forgetting
        if self.is_partial or not (is_due and self.recommender.model.live):
            return
        if not self._store.lease(lease := f"saving {self._snapshot_name}", _SAVING_SECONDS):
            return
        try:
            step = self.snapshot_step()
            is_stale = step <= self._saved or step < forgetting
            if is_stale and (snapshot := self.model.snapshot(self._file.identity)):
                label = json.dumps([snapshot.model, step := snapshot.step]).encode()
                content = record_file.to_bytes(snapshot._asdict())
                self._store.put_all({self._snapshot_name: content, self._label_name: label})
            self._saved, self._due = step, read + RECENT_ENTRIES
        finally:
            self._store.lease(lease, 0)

    def snapshot_step(self) -> int:
        """That of the stored snapshot, or 0 if there is none for this model."""
        model, step = json.loads(self._store.get(self._label_name) or "[null, 0]")
        return int(step) if model == self._file.identity else 0

    @property
    def _label_name(self) -> str:
        return f"{self._snapshot_name} label"

    def _is_in_file(self, step: int) -> bool:
        """Has the model file the next events after this step? An export had the earlier too."""
        page = next(self._store.since(schema.people, step), [])
        events = [entry.change for entry in page if isinstance(entry.change, Event)]
        return bool(events and self.people.in_file(events).all())

    def _stored_snapshot(self) -> Snapshot | None:
        content = self.snapshot_step() and self._store.get(self._snapshot_name)
        fields = content and record_file.from_bytes(content)
        return Snapshot(**fields) if fields and fields["model"] == self._file.identity else None


def _apply_people(
    people: LiveProfiles, model: LiveModel, recent: int, entries: Sequence[Entry]
) -> None:
    read = people.apply if entries[-1].step > recent else people.numbers
    model.apply_people(entries, read(entries), people.file.starts_anew)


def _time_of_other_threads() -> float:
    return time.process_time() - time.thread_time()
