"""Reading the journals, and taking a turn to write."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sql

from newcomer.service.store.changes import Entry, from_json
from newcomer.service.store.database import (
    PATIENCE_SECONDS,
    UnavailableError,
    connect,
    database_errors,
)
from newcomer.service.store.transaction import Transaction

log = logging.getLogger(__name__)

_PAGE = 2000
# A replica that freezes in its turn loses it, and the others do not wait for ever.
_TURN_LIMITS = sql.text(
    "SELECT set_config('lock_timeout', '3s', true),"
    " set_config('idle_in_transaction_session_timeout', '10s', true)"
)
# Writers wait while a checkpoint waits for a reader.
_CHECKPOINT_MILLISECONDS = 200


class Store:
    """Any method may raise `UnavailableError`."""

    def __init__(self, state: str, *, create: bool = True) -> None:
        self._engine = connect(state, create=create)
        self._is_file = self._engine.dialect.name == "sqlite"
        # Why the latest write failed. On a full disk, reading still works.
        self.write_failure: str | None = None

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """It is durable once the block ends. There are no other writes meanwhile."""
        try:
            with database_errors(), self._engine.begin() as connection:
                if not self._is_file:
                    connection.execute(_TURN_LIMITS)
                yield (transaction := Transaction(connection))
        except UnavailableError as error:
            if self.write_failure is None:
                log.error("writes fail", extra={"cause": str(error)})
            self.write_failure = str(error)
            raise
        if self.write_failure and transaction.has_written:
            self.write_failure = None
            log.info("writes work again")

    def since(self, journal: sql.Table, step: int) -> Iterator[list[Entry]]:
        """The entries after a step, oldest first. No snapshot is held between pages."""
        while True:
            later = journal.select().where(journal.c.step > step).order_by(journal.c.step)
            with database_errors(), self._engine.connect() as connection:
                rows = connection.execute(later.limit(_PAGE)).all()
            if rows:
                yield [Entry(n, subject, other, from_json(c)) for n, subject, other, c in rows]
                step = rows[-1].step
            if len(rows) < _PAGE:
                return

    def scrub(self) -> bool:
        """Leave no copy of deleted rows in SQLite's files. False while a reader needs them."""
        if not self._is_file:
            return True
        with database_errors(), self._engine.connect() as connection:
            run = connection.exec_driver_sql
            run(f"PRAGMA busy_timeout={_CHECKPOINT_MILLISECONDS}")
            try:
                return not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()
            finally:
                run(f"PRAGMA busy_timeout={1000 * PATIENCE_SECONDS}")

    def close(self) -> None:
        self._engine.dispose()
