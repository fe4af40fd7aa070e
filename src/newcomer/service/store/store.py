"""Reading the journals, and taking a turn to write."""

import json
import logging
import secrets
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql

from newcomer.service.store.changes import NOBODY, Entry, Merged, all_from_json
from newcomer.service.store.database import (
    PATIENCE_SECONDS,
    Driver,
    UnavailableError,
    connect,
    database_errors,
)
from newcomer.service.store.schema import clock, people, values
from newcomer.service.store.transaction import IS_TOMBSTONE, Transaction, is_a

log = logging.getLogger(__name__)

_PAGE = 2000
# A replica that freezes in its turn loses it, and the others do not wait for ever.
_TURN_LIMITS = sql.text(
    "SELECT set_config('lock_timeout', '3s', true),"
    " set_config('idle_in_transaction_session_timeout', '10s', true)"
)
# Writers wait while a checkpoint waits for a reader.
_CHECKPOINT_MILLISECONDS = 200

_STEP, _SUBJECTS = (
    sql.bindparam("step", type_=sql.BigInteger),
    sql.bindparam("subjects", type_=sql.LargeBinary, expanding=True),
)
_ABOUT = sql.union_all(
    people.select().where(people.c.subject.in_(_SUBJECTS)),
    people.select().where(people.c.other.in_(_SUBJECTS), is_a(people, Merged)),
)
_FORGETTINGS = people.select().where(people.c.other == NOBODY, people.c.step > _STEP)
_TOMBSTONES = people.select().where(people.c.subject.in_(_SUBJECTS), IS_TOMBSTONE)


class Store:
    """Any method may raise `UnavailableError`."""

    def __init__(self, state: str, *, create: bool = True) -> None:
        self._engine = connect(state, create=create)
        self._is_file = self._engine.dialect.name == "sqlite"
        self._replica = secrets.token_hex(8)
        self._has_bare_ids = self.get("bare ids") is not None
        # Why the latest write failed. On a full disk, reading still works.
        self.write_failure: str | None = None

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """It is durable once the block ends. There are no other writes meanwhile."""
        try:
            with database_errors(), self._engine.begin() as connection:
                if not self._is_file:
                    connection.execute(_TURN_LIMITS)
                yield (transaction := Transaction(connection, has_bare_ids=self._has_bare_ids))
        except UnavailableError as error:
            if self.write_failure is None:
                log.error("writes fail", extra={"cause": str(error)})
            self.write_failure = str(error)
            raise
        if self.write_failure and transaction.has_written:
            self.write_failure = None
            log.info("writes work again")

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        with database_errors(), self._engine.connect() as connection:
            yield connection

    def ping(self) -> None:
        with self.reading() as connection:
            connection.execute(clock.select())

    def since(self, journal: sql.Table, step: int) -> Iterator[list[Entry]]:
        """The entries after a step, oldest first. No snapshot is held between pages."""
        query = (
            f"SELECT step, subject, other, change FROM {journal.name} WHERE step > ? ORDER BY step"
        )
        while True:
            with self.reading() as connection:
                rows = Driver(connection).run(f"{query} LIMIT {_PAGE}", step)
            if page := _as_entries(rows):
                yield page
            if len(page) < _PAGE:
                return
            step = page[-1].step

    def step_before(self, count: int) -> int:
        """The step after which the people's journal has so many entries, or 0 if it has no more."""
        steps = sql.select(people.c.step).order_by(people.c.step.desc())
        with self.reading() as connection:
            return connection.scalar(steps.offset(count).limit(1)) or 0

    def history(self, subject: bytes) -> list[Entry]:
        """All that makes up one person's history: their entries, and those of merged people."""
        found = {entry.step: entry for entry in self._entries(_ABOUT, subjects=[subject])}
        last, read = max(found, default=0), {subject}
        while sources := {entry.subject for entry in found.values()} - read:
            later = self._entries(_ABOUT, subjects=[*sources])
            found |= {entry.step: entry for entry in later if entry.step <= last}
            read |= sources
        return [found[step] for step in sorted(found)]

    def forgettings(self, after: int = 0) -> list[Entry]:
        return self._entries(_FORGETTINGS, step=after)

    def tombstones(self, subjects: Collection[bytes]) -> list[Entry]:
        """Theirs, and those of everyone whom their histories went to, oldest first."""
        found: list[Entry] = []
        unread, read = [*subjects], {NOBODY, *subjects}
        while unread:
            found += (entries := self._entries(_TOMBSTONES, subjects=unread[:_PAGE]))
            read |= (targets := {entry.other for entry in entries if entry.other} - read)
            unread = [*unread[_PAGE:], *targets]
        return sorted(found, key=lambda entry: entry.step)

    def get(self, name: str) -> bytes | None:
        with self.reading() as connection:
            return _value(connection, name)

    def put(self, name: str, value: bytes, *, if_absent: bool = False) -> bytes:
        """Returns the value that is there afterwards."""
        with self.writing() as transaction:
            if if_absent and (present := _value(transaction.connection, name)):
                return present
            return _set_value(transaction.connection, name, value)

    def put_all(self, named: Mapping[str, bytes]) -> None:
        with self.writing() as transaction:
            for name, value in named.items():
                _set_value(transaction.connection, name, value)

    def lease(self, name: str, seconds: float) -> bool:
        """Take or renew a task that one replica at a time may do. Zero seconds gives it up."""
        with self.writing() as transaction:
            holder, until = json.loads(_value(transaction.connection, name) or "[null, 0]")
            if is_free := holder == self._replica or until < time.time():
                lease = json.dumps([self._replica, time.time() + seconds])
                _set_value(transaction.connection, name, lease.encode())
            return bool(is_free)

    def scrub(self) -> bool:
        """Leave no copy of deleted rows in SQLite's files. False while a reader needs them."""
        if not self._is_file:
            return True
        with self.reading() as connection:
            run = connection.exec_driver_sql
            run(f"PRAGMA busy_timeout={_CHECKPOINT_MILLISECONDS}")
            try:
                return not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()
            finally:
                run(f"PRAGMA busy_timeout={1000 * PATIENCE_SECONDS}")

    def close(self) -> None:
        self._engine.dispose()

    def _entries(self, query: sql.Executable, **parameters: object) -> list[Entry]:
        with self.reading() as connection:
            rows = connection.execute(query, parameters).all()
        return _as_entries(rows)


def _as_entries(rows: Sequence[Any]) -> list[Entry]:
    if not rows:
        return []
    steps, subjects, others, texts = zip(*rows, strict=True)
    return [*map(Entry, steps, subjects, others, all_from_json(texts))]


def _value(connection: sql.Connection, name: str) -> bytes | None:
    value: bytes | None = connection.scalar(sql.select(values.c.value).where(values.c.name == name))
    return value


def _set_value(connection: sql.Connection, name: str, value: bytes) -> bytes:
    connection.execute(values.delete().where(values.c.name == name))
    connection.execute(values.insert(), {"name": name, "value": value})
    return value
