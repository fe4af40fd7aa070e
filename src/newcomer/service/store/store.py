"""Reading the journals, and taking a turn to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sql

from newcomer.service.store.changes import Change, from_json
from newcomer.service.store.database import connect, reaching
from newcomer.service.store.writer import Writer

_PAGE = 2000
# A replica that freezes in its turn loses it, and the others do not wait for ever.
_TURN_LIMITS = sql.text(
    "SELECT set_config('lock_timeout', '3s', true),"
    " set_config('idle_in_transaction_session_timeout', '10s', true)"
)


class Entry(NamedTuple):
    step: int
    subject: bytes
    change: Change


class Store:
    """Any method may raise `UnavailableError`."""

    def __init__(self, state: str, *, create: bool = True) -> None:
        self._engine = connect(state, create=create)
        self._is_file = self._engine.dialect.name == "sqlite"

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """One transaction, which is durable once the block ends. No other writes meanwhile."""
        with reaching(), self._engine.begin() as connection:
            if not self._is_file:
                connection.execute(_TURN_LIMITS)
            yield Writer(connection)

    @contextmanager
    def snapshot(self) -> Iterator[sql.Connection]:
        """A connection that sees the store as it was at one moment."""
        with reaching(), self._engine.connect() as connection:
            if self._is_file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def since(self, journal: sql.Table, step: int) -> Iterator[list[Entry]]:
        with reaching(), self._engine.connect() as connection:
            yield from pages(connection, journal, step)

    def scrub(self) -> None:
        """Leave no copy of deleted rows in SQLite's log."""
        if self._is_file:
            with reaching(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


def pages(connection: sql.Connection, journal: sql.Table, step: int = 0) -> Iterator[list[Entry]]:
    """The entries after a step, oldest first."""
    while True:
        later = journal.select().where(journal.c.step > step).order_by(journal.c.step).limit(_PAGE)
        page = [
            Entry(n, subject, from_json(text)) for n, subject, text in connection.execute(later)
        ]
        if page:
            yield page
            step = page[-1].step
        if len(page) < _PAGE:
            return
