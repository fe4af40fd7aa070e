"""One model file, kept up with the store."""

import time
from collections.abc import Callable, Sequence
from threading import Lock

import sqlalchemy as sql

from newcomer.core.progress import progress
from newcomer.recommender.recommender import Recommender
from newcomer.service.live.catalog import LiveCatalog
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.people import People
from newcomer.service.store import schema
from newcomer.service.store.changes import Entry
from newcomer.service.store.store import Store

# A start reads so many of the latest entries about people. Older ones are read when needed.
RECENT_ENTRIES = 200_000
# As a multiple of the time worked, and in seconds.
_REST, _LONGEST_REST = 4, 0.5


class Follower:
    """Applies each entry of a journal once, in order."""

    def __init__(
        self,
        store: Store,
        journal: sql.Table,
        apply: Callable[[Sequence[Entry]], object],
        step: int = 0,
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

    def __init__(self, fitted: Recommender, store: Store, encoder: Encoder) -> None:
        start = store.step_before(RECENT_ENTRIES)
        self.people = People(fitted.dataset, store, from_start=not start)
        self.catalog = LiveCatalog(fitted, encoder)
        self.followers = {
            schema.items: Follower(store, schema.items, self.catalog.apply),
            schema.people: Follower(store, schema.people, self.people.apply, start),
        }

    @property
    def recommender(self) -> Recommender:
        return self.catalog.recommender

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
