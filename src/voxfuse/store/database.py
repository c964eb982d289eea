"""Transactions that mean the same on SQLite and PostgreSQL."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError, OperationalError, TimeoutError as PoolTimeoutError

from voxfuse.errors import InputError
from voxfuse.store import migrations, tables
from voxfuse.store.errors import StoreUnavailableError
from voxfuse.store.location import Location

_PATIENCE_S = 60
_MIGRATION_LOCK = int.from_bytes(b"voxfuse")
_PRAGMAS = ("secure_delete = ON", "synchronous = FULL", "temp_store = MEMORY")
_SPEAKERS = tables.speakers.name


class Database:
    """Safe to share between threads."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._engine = _sqlite(location) if location.path else _postgres(location)

    def close(self) -> None:
        self._engine.dispose()

    def open(self, initialise: Callable[[Connection], None] | None) -> None:
        """Migrate the store. If there is none, make it with `initialise`, whole or not at all."""
        path = self.location.path
        try:
            if path and initialise:
                _create_private(path)
            version = None if path and not path.exists() else self._version()
            if version is None and initialise is None:
                raise InputError(
                    f"{self.location.name}: there is no store here; `voxfuse enroll` makes one"
                )
            if version != migrations.HEAD:
                self._migrate(initialise)
        except (DBAPIError, StoreUnavailableError) as error:
            cause = _cause(error) if isinstance(error, DBAPIError) else error.__cause__
            raise InputError(
                f"{self.location.name}: cannot be opened as a store: {cause or error}"
            ) from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """See the store as it was at one instant."""
        # The lock comes before the snapshot, to which a rewritten table would look empty.
        snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ"
        lock = f"LOCK {_SPEAKERS} IN ACCESS SHARE MODE"
        with self._transaction(*(["BEGIN"] if self.location.path else [snapshot, lock])) as opened:
            yield opened

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Write all or nothing. It is on disk when the block ends."""
        begin = "BEGIN IMMEDIATE" if self.location.path else "BEGIN ISOLATION LEVEL READ COMMITTED"
        with self._transaction(begin) as connection:
            yield connection

    def rewrite_speakers(self, connection: Connection) -> None:
        """Copy the speakers' table afresh, since its pages hold stale copies of deleted rows."""
        if self.location.path:
            emptying = [f"DELETE FROM {_SPEAKERS}"]
        else:
            # Readers queue behind this lock, so do not wait for a long one, such as a dump.
            emptying = ["SET LOCAL lock_timeout = '10s'", f"TRUNCATE {_SPEAKERS}"]
        for statement in (
            f"CREATE TEMPORARY TABLE voxfuse_kept AS SELECT * FROM {_SPEAKERS}",
            *emptying,
            f"INSERT INTO {_SPEAKERS} SELECT * FROM voxfuse_kept",
            "DROP TABLE voxfuse_kept",
        ):
            connection.exec_driver_sql(statement)

    def empty_log(self) -> None:
        """Move SQLite's write-ahead log into the file, and cut it to nothing."""
        if self.location.path and not self._pragma("wal_checkpoint(TRUNCATE)", until=0):
            raise StoreUnavailableError(
                f"{self.location.name}: another program is reading the store, so its log still "
                "holds what was removed. End that program, and repeat the removal"
            )

    @contextmanager
    def _transaction(self, *begin: str) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                for statement in begin:
                    connection.exec_driver_sql(statement)
                yield connection
                connection.commit()
        except OperationalError as error:
            raise StoreUnavailableError(f"{self.location.name}: {_cause(error)}") from error.orig
        except PoolTimeoutError:
            raise StoreUnavailableError(f"{self.location.name}: too many requests") from None

    def _version(self) -> str | None:
        with self._transaction("BEGIN") as connection:
            version = migrations.schema_version(connection)
            if version is None and self.location.path and inspect(connection).get_table_names():
                raise InputError(f"{self.location.name}: is another program's database")
        if version is not None and not migrations.is_known(version):
            raise InputError(
                f"{self.location.name}: has schema version {version}, but this voxfuse reads "
                f"up to {migrations.HEAD}; upgrade voxfuse"
            )
        return version

    def _migrate(self, initialise: Callable[[Connection], None] | None) -> None:
        if self.location.path:
            self.location.path.chmod(0o600)  # The -wal and -shm files take the same mode.
            if not self._pragma("journal_mode = WAL", until="wal"):
                raise InputError(f"{self.location.name}: cannot keep a log; use a local disk")
        with self.writing() as connection:
            if not self.location.path:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            is_new = migrations.schema_version(connection) is None
            migrations.upgrade(connection)
            if is_new and initialise:
                initialise(connection)

    def _pragma(self, pragma: str, *, until: object) -> bool:
        """Repeat one of the pragmas that give up at once if another connection runs it too."""
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            with suppress(StoreUnavailableError), self._transaction() as connection:
                if connection.exec_driver_sql(f"PRAGMA {pragma}").scalar() == until:
                    return True
            time.sleep(0.02)
        return False


def _sqlite(location: Location) -> Engine:
    arguments = {"timeout": _PATIENCE_S, "isolation_level": None}
    engine = create_engine(location.url, connect_args=arguments, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(location: Location) -> Engine:
    defaults = {"connect_timeout": "10", "client_encoding": "utf8"}
    url = location.url.set(query={**defaults, **location.url.query})
    # Each transaction sends its own BEGIN.
    arguments = {"autocommit": True}
    return create_engine(url, connect_args=arguments, hide_parameters=True, pool_pre_ping=True)


def _create_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def _cause(error: DBAPIError) -> str:
    return str(error.orig).partition("\n")[0]
