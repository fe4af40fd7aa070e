"""From `--state` to a database with today's tables."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from newcomer.core.errors import InputError, some_of
from newcomer.service.store.schema import VERSION_TABLE

PATIENCE_SECONDS = 3
_CACHE_KIB = 32_000
_POSTGRESQL = "postgresql+psycopg"
_DRIVERS = {
    "sqlite": "sqlite",
    **dict.fromkeys(("postgres", "postgresql", _POSTGRESQL), _POSTGRESQL),
}
_CURE = "Give --state a file in a folder that may be written to, or postgresql://USER@HOST/NAME."
# Any number will do that other programs are unlikely to lock.
_MIGRATION_LOCK = int.from_bytes(b"newcomer")


class UnavailableError(Exception):
    """The database, the text model or a turn cannot be had. The same work may succeed later."""


def default_state(model: Path) -> str:
    """A model under a new name would get an empty one, and bring back whoever was forgotten."""
    own = Path(f"{model}.state")
    if not own.exists() and (others := sorted(filter(_is_state, own.parent.glob("*")))):
        cause = f"has no state of its own, and its folder has {some_of([p.name for p in others])}"
        cure = f"To go on with it, give --state {others[0]}. To start afresh, --state {own}."
        raise InputError(cause, cure, model)
    return str(own)


def connect(state: str, *, create: bool) -> sql.Engine:
    url = _url_of(state)
    is_file = url.drivername == "sqlite"
    name = url.database if is_file else url.set(query={}).render_as_string(hide_password=True)
    unused = InputError("holds no service's state", "Give the --state that `serve` had.", name)
    if is_file and not create and not Path(str(url.database)).exists():
        raise unused
    try:
        engine = _sqlite(url) if is_file else _postgresql(url)
        with database_errors(), engine.begin() as connection:
            if not (create or sql.inspect(connection).has_table(VERSION_TABLE)):
                raise unused
            _migrate(connection)
    except UnavailableError as error:
        raise InputError(str(error), _CURE, name) from error
    except CommandError as error:
        raise InputError("was written by a newer release", "Upgrade newcomer.", name) from error
    return engine


@contextmanager
def database_errors() -> Iterator[None]:
    try:
        yield
    except (sql.exc.DBAPIError, sql.exc.TimeoutError) as error:
        raise _unavailable(getattr(error, "orig", error)) from error


class Driver:
    """For the statements of every write, where SQLAlchemy would take longer than the database.

    A `?` stands for a value.
    """

    def __init__(self, connection: sql.Connection) -> None:
        self._cursor, dialect = connection.connection.cursor(), connection.dialect
        self._marker = "?" if dialect.paramstyle == "qmark" else "%s"
        self._error: type[Exception] = dialect.loaded_dbapi.Error

    def run(self, statement: str, *values: object) -> Sequence[Any]:
        """Returns any rows."""
        try:
            self._cursor.execute(statement.replace("?", self._marker), values)
            return self._cursor.fetchall() if self._cursor.description else ()
        except self._error as error:
            raise _unavailable(error) from error

    def insert(self, table: sql.Table, rows: Sequence[Sequence[object]]) -> None:
        """Each row has all the table's columns, in their order."""
        if rows:
            try:
                self._cursor.executemany(_insertion(table, self._marker), rows)
            except self._error as error:
                raise _unavailable(error) from error


@cache
def _insertion(table: sql.Table, marker: str) -> str:
    names, markers = '", "'.join(table.c.keys()), ", ".join([marker] * len(table.c))
    return f'INSERT INTO {table.name} ("{names}") VALUES ({markers})'


def _unavailable(error: object) -> UnavailableError:
    reason = str(error).partition("\n")[0]
    return UnavailableError(f"the database cannot be used ({reason})")


def _is_state(path: Path) -> bool:
    """SQLite names its tables at the start of the file. Connecting could change another's file."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(1 << 16)
    is_ours = path.suffix == ".state" or VERSION_TABLE.encode() in start
    return start.startswith(b"SQLite format 3") and is_ours


def _url_of(state: str) -> sql.URL:
    if "://" not in state:
        return sql.URL.create("sqlite", database=str(Path(state).absolute()))
    try:
        url = sql.make_url(state)
        url = url.set(drivername=_DRIVERS[url.drivername])
    except (sql.exc.ArgumentError, ValueError, KeyError):
        raise InputError("--state is not a URL of PostgreSQL or SQLite", _CURE) from None
    return _url_of(url.database or "") if url.drivername == "sqlite" else url


def _sqlite(url: sql.URL) -> sql.Engine:
    engine = sql.create_engine(url, connect_args={"timeout": PATIENCE_SECONDS})

    @sql.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # Readers do not wait for the writer, a commit is on the disk, and a deleted row is zeroed.
        for setting in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {setting}")
        # A batch of events touches the indexes all over.
        connection.execute(f"PRAGMA cache_size=-{_CACHE_KIB}")

    return engine


def _postgresql(url: sql.URL) -> sql.Engine:
    """A server that has gone silent is given up on, unless the URL says otherwise."""
    patience = {
        "connect_timeout": PATIENCE_SECONDS,
        "keepalives_idle": PATIENCE_SECONDS,
        "keepalives_interval": 1,
        "tcp_user_timeout": 2000 * PATIENCE_SECONDS,
    }
    url = url.set(query={name: str(value) for name, value in patience.items()} | dict(url.query))
    return sql.create_engine(url, pool_pre_ping=True, isolation_level="READ COMMITTED")


def _migrate(connection: sql.Connection) -> None:
    """All or nothing, and one replica at a time."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    command.upgrade(config, "head")
