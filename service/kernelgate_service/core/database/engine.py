"""Transactions and locks, with one meaning on SQLite and on PostgreSQL."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import filelock
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from kernelgate_service.core.database.signals import Signals, announced

BARE_CONNECTIONS = 8  # For `execute`.
_CHANNEL = "kernelgate"
_WRITER_WAIT_SECONDS = 60


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        self.signals = Signals()
        self.is_sqlite = address.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine, self._bare_engine = _sqlite_engine(url), _sqlite_engine(url)
            event.listen(self.engine, "begin", _begin_on_sqlite)
        else:
            self.engine = _postgres_engine(
                address, pool_pre_ping=True, pool_size=20, max_overflow=20
            )
            self._bare_engine = _postgres_engine(
                address, isolation_level="AUTOCOMMIT", pool_size=BARE_CONNECTIONS, max_overflow=0
            )
        self._writing_engine = self.engine.execution_options(writing=True)
        # On SQLite every transaction is a snapshot already.
        repeatable = {} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        self._snapshot_engine = self.engine.execution_options(**repeatable)
        self._sqlite_writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A read whose queries all see one moment."""
        with Session(self._snapshot_engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. Keep it short and never nest it: SQLite has a single writer."""
        with (
            self._turn_to_write(),
            Session(self._writing_engine, expire_on_commit=False) as session,
        ):
            yield session
            if not self.is_sqlite:
                for topic in announced(session):
                    session.execute(select(func.pg_notify(_CHANNEL, topic)))
            session.commit()
            topics = announced(session)
        for topic in topics:
            self.signals.publish(topic)

    def execute(self, statement: Executable, values: Mapping[str, object]) -> Sequence[Any]:
        """The rows of one statement, which is its own transaction and must be safe to repeat.

        It takes one round trip, where a session takes four. Never call it inside `write`.
        """

        def once() -> Sequence[Any]:
            with self._bare_engine.connect() as connection:
                result = connection.execute(statement, values)
                return result.all() if result.returns_rows else ()

        with self._turn_to_write() if statement.is_dml else nullcontext():
            try:
                return once()
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
            return once()  # The server had restarted, and the pool has dropped its connections.

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        # SQLite makes a second writer sleep and retry; a lock hands over at once.
        if not self.is_sqlite:
            yield
            return
        if not self._sqlite_writer.acquire(timeout=_WRITER_WAIT_SECONDS):
            raise TimeoutError("another write has held the database for a minute")
        try:
            yield
        finally:
            self._sqlite_writer.release()

    @contextmanager
    def exclusive(self, name: str, *, wait: bool = False) -> Iterator[bool]:
        """A lock across all service processes, freed if its holder dies. Yields "was it got?"."""
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        hold = self._file_lock if self.is_sqlite else self._advisory_lock
        with hold(key, wait) as held:
            yield held

    @contextmanager
    def _file_lock(self, key: int, wait: bool) -> Iterator[bool]:
        lock = filelock.FileLock(Path(str(self.engine.url.database)).parent / "locks" / f"{key:x}")
        try:
            lock.acquire(blocking=wait)
        except filelock.Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    @contextmanager
    def _advisory_lock(self, key: int, wait: bool) -> Iterator[bool]:
        with self.engine.begin() as connection:
            if wait:
                connection.execute(select(func.pg_advisory_xact_lock(key)))
            yield wait or bool(connection.scalar(select(func.pg_try_advisory_xact_lock(key))))

    def relay_signals(self, stop: threading.Event) -> None:
        """Publishes here what other processes announce, until stopped. PostgreSQL only."""
        import psycopg

        url = self.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        while not stop.is_set():
            try:
                with psycopg.connect(url, autocommit=True, connect_timeout=5) as connection:
                    connection.execute(f"LISTEN {_CHANNEL}")
                    while not stop.is_set():
                        for notice in connection.notifies(timeout=0.5):
                            self.signals.publish(notice.payload)
            except psycopg.OperationalError:
                stop.wait(1)

    def close(self) -> None:
        self.engine.dispose()
        self._bare_engine.dispose()


def _postgres_engine(address: URL, **options: Any) -> Engine:
    return create_engine(
        address.set(drivername="postgresql+psycopg"),
        pool_use_lifo=True,
        connect_args={"connect_timeout": 5},
        **options,
    )


def _sqlite_engine(url: str) -> Engine:
    engine = create_engine(
        url, pool_size=10, max_overflow=-1, connect_args={"timeout": _WRITER_WAIT_SECONDS}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _begin_on_sqlite(connection: Connection) -> None:
    # A transaction that reads first and writes later would fail instead of waiting its turn.
    writing = connection.get_execution_options().get("writing")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
