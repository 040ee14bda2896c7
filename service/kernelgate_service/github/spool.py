"""Where deliveries wait, in a file, for the few milliseconds until they are in the inbox.

GitHub never repeats a delivery, so its answer must not wait for a database that is busy or down.
A process appends to one file, which it keeps locked. Any process may empty an unlocked file.
"""

import fcntl
import json
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from io import FileIO
from pathlib import Path

from kernelgate_service.core import clock
from kernelgate_service.core.database.engine import Database
from kernelgate_service.github import inbox

TOPIC = "github-spool"
_BATCH_BYTES = 4 * 2**20


class Spool:
    def __init__(self, folder: Path, database: Database) -> None:
        self._folder, self._database = folder, database
        self._lock = threading.RLock()
        self._file: FileIO | None = None
        self._size = 0

    def keep(self, guid: str, event: str, body: bytes) -> None:
        """It outlives this process from here on. Raises OSError."""
        head = json.dumps([guid, event, clock.now().isoformat(), len(body)]).encode()
        self._append(head + b"\n" + body)
        self._database.signals.publish(TOPIC)

    def drain(self) -> bool:
        """Many processes may do this at once, since the inbox takes a delivery only once."""
        self.release()
        arrivals: list[inbox.Arrival] = []
        taken, size = [], 0
        for path in sorted(self._folder.glob("*.deliveries")):
            # Another process has emptied it, or is still appending.
            with suppress(FileNotFoundError, BlockingIOError):
                arrivals += _read(path)
                size += path.stat().st_size
                taken.append(path)
            if size > _BATCH_BYTES:
                break
        if arrivals:
            # Two that stored the same deliveries in another order would deadlock.
            with self._database.exclusive(TOPIC, wait=True), self._database.write() as session:
                inbox.store(session, sorted(arrivals, key=lambda each: each.received_at))
        for path in taken:
            path.unlink(missing_ok=True)
        return size > _BATCH_BYTES

    def _append(self, record: bytes) -> None:
        with self._lock:
            file = self._file = self._file or self._new_file()
            self._size += len(record)
            try:
                while record:
                    record = record[file.write(record) :]
            finally:
                if record or self._size > _BATCH_BYTES:  # Nothing may follow a torn record.
                    self.release()

    def release(self) -> None:
        with self._lock:
            file, self._file, self._size = self._file, None, 0
            if file:
                with file:
                    fcntl.flock(file, fcntl.LOCK_UN)  # A child just forked may share it.

    def _new_file(self) -> FileIO:
        self._folder.mkdir(exist_ok=True)
        draft = self._folder / f"{time.time_ns()}-{secrets.token_hex(8)}.draft"
        file = FileIO(draft, "x")
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            draft.rename(draft.with_suffix(".deliveries"))
        except OSError:
            file.close()
            draft.unlink(missing_ok=True)
            raise
        return file


def _read(path: Path) -> Iterator[inbox.Arrival]:
    """Up to a record that a full disk or a power failure cut short."""
    with path.open("rb", 2**20) as file, suppress(ValueError):
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        while head := file.readline():
            guid, event, at, length = json.loads(head)
            if len(body := file.read(length)) == length:
                subject = inbox.subject_of(body)
                yield inbox.Arrival(guid, event, body, subject, datetime.fromisoformat(at))
