"""The log of lists, as one replica sees it. A list waits in memory, and is written with others."""

import json
import logging
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql

from newcomer.core.arrays import Floats
from newcomer.core.dataset import digest
from newcomer.core.errors import InputError
from newcomer.core.times import DAY
from newcomer.service.reporting import tables
from newcomer.service.reporting.arms import Arm, arms_of, hashed_arm, inherit_arms
from newcomer.service.reporting.attribution import EventWeights, attributed
from newcomer.service.reporting.ledger import (
    MOST_PLACEMENTS,
    MOVES_KEPT_SECONDS,
    OWN_PLACEMENTS,
    Credit,
    Ledger,
    Listed,
)
from newcomer.service.reporting.list_ids import (
    ID_FORMAT,
    KINDS,
    RANDOM_BITS,
    ListKind,
    key_of,
    time_of,
)
from newcomer.service.reporting.statistics import thompson_draws
from newcomer.service.store.changes import Event
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store
from newcomer.service.store.transaction import Transaction

log = logging.getLogger(__name__)

FLUSH_SECONDS, EXPIRY_SECONDS, KEPT_DAYS = 0.2, 600, 90
MOST_PAGES, _MOST_OF_A_PERSON = 200, 1000
# How long another replica may take to write a list, if it has to wait for its turn.
_LATEST_SECONDS = 4
# While the database is away, lists past this many items are not logged.
_MOST_WAITING_ITEMS = 1_000_000
_LISTS_A_TURN = 2000


class Shown(NamedTuple):
    """A list for a `user`, as the request named them. `after` is the id of the page before."""

    kind: ListKind
    user: str | None
    placement: str
    arm: Arm
    items: Sequence[str]
    new_items: Sequence[str] = ()
    after: str | None = None


class ListLog:
    """`test` names the comparison of two models that is running. Lists are dated by `clock`."""

    def __init__(self, store: Store, test: str | None = None) -> None:
        self.store, self.test = store, test
        self.clock: Callable[[], float] = time.time
        self._waiting: list[Listed] = []
        self._waiting_items = self._lost = 0
        self._lock, self._flushing = Lock(), Lock()
        self.placements: set[str] = set()
        # For each new item, its lists and those of them in which it was taken up.
        self._trials: dict[str, tuple[int, int]] = {}
        self._last_move = self._last_trial = 0
        self._random, self._is_away = np.random.default_rng(), False
        self._follow()

    def arms(self, users: Sequence[str | None]) -> list[Arm]:
        """With no id, nobody could be kept in arm b. With no database, inherited arms are lost."""
        if self.test is None:
            return ["a"] * len(users)
        people = [digest(user) if user else b"" for user in users]
        found = {person: hashed_arm(self.test, person) for person in people if person}
        if found and not self._is_away:
            try:
                with self._reading() as connection:
                    found = arms_of(connection, self.test, found)
            except UnavailableError:
                pass
        return [found.get(person, "a") for person in people]

    def has_room_for(self, placement: str) -> bool:
        """As far as this replica knows. The limit itself is applied when lists are written."""
        known = self.placements
        return placement in known or placement in OWN_PLACEMENTS or len(known) < MOST_PLACEMENTS

    def draws(self, new_items: Sequence[str]) -> Floats:
        """For `fresh`: the items with the highest get its places."""
        counts = np.array([self._trials.get(item, (0, 0)) for item in new_items], float)
        lists, clicks = counts.reshape(-1, 2).T
        return thompson_draws(lists, clicks, self._random)

    def record(self, shown: Shown) -> str:
        """Returns the list's id."""
        list_id = ID_FORMAT.format(
            milliseconds=int(1000 * self.clock()),
            kind=KINDS.index(shown.kind),
            random=secrets.randbits(RANDOM_BITS),
        )
        listed = Listed(
            bytes.fromhex(list_id),
            digest(shown.user) if shown.user else None,
            shown.placement,
            shown.arm,
            bytes.fromhex(shown.after) if shown.after else None,
            shown.items,
            shown.new_items,
            self._last_move,
        )
        with self._lock:
            if self._waiting_items < _MOST_WAITING_ITEMS:
                self._waiting.append(listed)
                self._waiting_items += _size(listed)
            else:
                self._lost += 1
        return list_id

    def flush(self) -> None:
        """Write the lists that wait, and take in what other replicas have written."""
        with self._flushing:
            with self._lock:
                waiting = self._waiting[:]
            if waiting and time.monotonic() - self._followed > MOVES_KEPT_SECONDS:
                # It can no longer be told whether their people have been forgotten since.
                self._release(waiting, lost=True)
                waiting = []
            for start in range(0, len(waiting), _LISTS_A_TURN):
                part = waiting[start : start + _LISTS_A_TURN]
                with self.store.writing() as transaction:
                    self._ledger(transaction).add_lists(part)
                    transaction.has_written = True
                self._release(part)
            self._follow()
            if lost := self._lost:
                log.warning("lists were not logged", extra={"lists": lost})
                self._lost -= lost

    def expire(self) -> None:
        """Delete what is older than `KEPT_DAYS`, in short turns."""
        is_done = False
        while not is_done:
            with self.store.writing() as transaction:
                before = time.time() - KEPT_DAYS * DAY
                is_done = self._ledger(transaction).expire(before, _LISTS_A_TURN)
            # SQLite keeps no queue, so other writers need a gap.
            time.sleep(0 if is_done else FLUSH_SECONDS)

    def credit(
        self, transaction: Transaction, events: Sequence[Event], event_weights: EventWeights
    ) -> list[Credit]:
        """Give events that are no retries. Returns what they newly count for."""
        return attributed(self._ledger(transaction), events, event_weights, self.clock())

    def merge(self, transaction: Transaction, into: Mapping[str, str]) -> None:
        """Give whom each user or session is merged into."""
        heirs = {digest(name): digest(heir) for name, heir in into.items() if name != heir}
        if not heirs:
            return
        if self.test:
            with self._lock:
                listed = {each.person for each in self._waiting}
            unlisted = {person: heir for person, heir in heirs.items() if heir not in listed}
            inherit_arms(transaction.connection, self.test, unlisted, int(self.clock() // DAY))
        self._last_move = self._ledger(transaction).merge(heirs)

    def forget(self, transaction: Transaction, name: str) -> None:
        """Their lists that still wait, here or in another replica, will never be written."""
        self._last_move = self._ledger(transaction).forget(digest(name))

    def pages(self, after: str, user: str | None) -> list[str] | None:
        """The items of a list and of the pages before it, in the order shown.

        None if the list is so new that another replica may yet write it.
        """
        unknown = "no such list is known for this person"
        if (key := key_of(after)) is None or (age := self.clock() - time_of(key)) < -60:
            raise _unusable_page(unknown)
        if age > DAY:
            raise _unusable_page("that list is more than a day old")
        with self._lock:
            is_waiting = any(each.id == key for each in self._waiting)
        if is_waiting:
            self.flush()
        with self._reading() as connection:
            pages = connection.execute(_PAGES, {"id": key}).all()
        if not pages and not is_waiting and abs(age) < _LATEST_SECONDS:
            return None
        if not pages or (user and pages[-1].person not in (None, digest(user))):
            raise _unusable_page(unknown)
        if len(pages) >= MOST_PAGES:
            raise _unusable_page(f"a list can have at most {MOST_PAGES} pages")
        return [item for page in pages for item in json.loads(page.shown)]

    def shown_to(self, name: str) -> list[dict[str, Any]]:
        """A person's latest lists, newest first."""
        with suppress(UnavailableError):
            self.flush()
        lists = tables.lists
        theirs = lists.select().where(lists.c.person == digest(name)).order_by(lists.c.id.desc())
        counts = ("placement", "arm", "clicks", "purchases", "revenue")
        with self._reading() as connection:
            return [
                {"list": row.id.hex(), "timestamp": time_of(row.id), "items": json.loads(row.shown)}
                | {column: getattr(row, column) for column in counts}
                for row in connection.execute(theirs.limit(_MOST_OF_A_PERSON))
            ]

    def _ledger(self, transaction: Transaction) -> Ledger:
        return Ledger(transaction.connection, self.test)

    def _release(self, first: Sequence[Listed], *, lost: bool = False) -> None:
        with self._lock:
            del self._waiting[: len(first)]
            self._waiting_items -= sum(map(_size, first))
            self._lost += lost * len(first)

    def _follow(self) -> None:
        with self._reading() as connection:
            self._last_move = max(self._last_move, connection.scalar(_LAST_MOVE) or 0)
            self.placements = {*connection.scalars(_PLACEMENTS)}
            for row in connection.execute(_TRIALS, {"step": self._last_trial}):
                self._trials[json.loads(row.name)] = (
                    row.lists,
                    # A shop may report purchases alone.
                    min(max(row.clicks, row.purchases), row.lists),
                )
                self._last_trial = row.step
        self._followed, self._is_away = time.monotonic(), False

    @contextmanager
    def _reading(self) -> Iterator[sql.Connection]:
        try:
            with self.store.reading() as connection:
                yield connection
        except UnavailableError:
            self._is_away = True
            raise


def _size(listed: Listed) -> int:
    """As many items as take the same memory."""
    return len(listed.items) + 10


def _unusable_page(cause: str) -> InputError:
    return InputError(cause, "Ask for the first page again, with no `after`.").for_argument("after")


_LAST_MOVE = sql.select(sql.func.max(tables.moves.c.step))
_PLACEMENTS = sql.select(tables.placements.c.name)
_TRIALS = sql.text("SELECT * FROM newcomer_trials WHERE step > :step ORDER BY step")
_PAGES = sql.text(
    'WITH RECURSIVE pages AS (SELECT "after", person, shown, 0 AS back FROM newcomer_lists'
    ' WHERE id = :id UNION ALL SELECT earlier."after", earlier.person, earlier.shown, back + 1'
    ' FROM pages JOIN newcomer_lists AS earlier ON earlier.id = pages."after")'
    " SELECT person, shown FROM pages ORDER BY back DESC"
)
