"""Transactions and locks, with one meaning on SQLite and on PostgreSQL."""

import fcntl
import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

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
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import Session

from kernelgate_service.core.database.signals import Signals, announced

_BARE_CONNECTIONS = 8  # For `execute`.
_CHANNEL = "kernelgate"
_WRITER_WAIT_SECONDS = 60


class _Holding(threading.local):
    """A thread's locks on PostgreSQL. It writes on their connection, so never without them."""

    connection: Connection | None = None
    keys: frozenset[int] = frozenset()

    def live(self) -> Connection | None:
        if self.connection and self.connection.invalidated:
            raise OperationalError(None, None, ConnectionError("its lock was lost"))
        return self.connection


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
                address, pool_pre_ping=True, pool_size=20, max_overflow=100
            )
            self._bare_engine = _postgres_engine(
                address, isolation_level="AUTOCOMMIT", pool_size=_BARE_CONNECTIONS, max_overflow=0
            )
        self._writing_engine = self.engine.execution_options(writing=True)
        # On SQLite every transaction is a snapshot already.
        repeatable = {} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        self._snapshot_engine = self.engine.execution_options(**repeatable)
        self._sqlite_writer = threading.Lock()
        self._holding = _Holding()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False, info={"database": self}) as session:
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A read whose queries all see one moment."""
        with Session(self._snapshot_engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. Keep it short and never nest it: SQLite has a single writer."""
        with self.read() as session, self.writing(session):
            yield session

    @contextmanager
    def writing(self, session: Session) -> Iterator[None]:
        """A write within a read, for work that computes long and writes little."""
        if session.bind is not self.engine:  # It is writing already.
            yield
            return
        session.commit()
        with self._turn_to_write():
            session.bind = self._holding.live() or self._writing_engine
            try:
                yield
                if not self.is_sqlite:
                    for topic in announced(session):
                        session.execute(select(func.pg_notify(_CHANNEL, topic)))
                session.commit()
            except BaseException:
                session.close()
                raise
            finally:
                session.bind, topics = self.engine, list(announced(session))
                announced(session).clear()
        for topic in topics:
            self.signals.publish(topic)

    def execute(self, statement: Executable, values: Mapping[str, object]) -> Sequence[Any]:
        """The rows of one statement, which is its own transaction and must be safe to repeat.

        It takes one round trip, where a session takes four. Never call it inside `write`.
        """

        def once() -> Sequence[Any]:
            with ExitStack() as stack:
                if statement.is_dml and (connection := self._holding.live()):
                    stack.enter_context(connection.begin())
                else:
                    connection = stack.enter_context(self._bare_engine.connect())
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
        """Its file goes with it, since there is a name for every run."""
        path = Path(str(self.engine.url.database)).with_name("locks") / f"{key:x}"
        path.parent.mkdir(exist_ok=True)
        while True:
            with path.open("ab", 0) as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                except BlockingIOError:
                    break
                if os.fstat(file.fileno()).st_nlink:  # Or its last holder has just removed it.
                    try:
                        yield True
                    finally:
                        path.unlink(missing_ok=True)
                    return
        yield False

    @contextmanager
    def _advisory_lock(self, key: int, wait: bool) -> Iterator[bool]:
        holding = self._holding
        outer, keys = holding.live(), holding.keys
        if key in keys:  # PostgreSQL would give it to the same connection twice.
            yield False
            return
        with nullcontext(outer) if outer else self.engine.connect() as connection:
            take = func.pg_advisory_lock if wait else func.pg_try_advisory_lock
            with connection.begin():
                got = connection.scalar(select(take(key))) is not False
            if not got:
                yield False
                return
            holding.connection, holding.keys = connection, keys | {key}
            try:
                yield True
            finally:
                holding.connection, holding.keys = outer, keys
                if not connection.invalidated:
                    with suppress(OperationalError), connection.begin():
                        connection.execute(select(func.pg_advisory_unlock(key)))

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


def writing(session: Session) -> AbstractContextManager[None]:
    """`Database.writing`, for code that has only the session."""
    database: Database = session.info["database"]
    return database.writing(session)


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
