"""Attempts' logs: one plain file each, which only grows."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kernelgate_service.core.storage.log_files import LineCounts, LogFile


class Logs:
    def __init__(self, root: Path, limit: int) -> None:
        self._root = root
        self.limit = limit
        self._line_counts = LineCounts()

    def path(self, attempt_id: int) -> Path:
        return self._root / f"{attempt_id // 1000}/{attempt_id}.log"

    def size(self, attempt_id: int) -> int:
        try:
            return self.path(attempt_id).stat().st_size
        except FileNotFoundError:
            return 0

    def write(self, attempt_id: int, offset: int, chunk: bytes) -> int:
        """Keeps the part of `chunk` that is new and fits, and returns the log's size.

        A repeated chunk adds nothing, and one that would leave a gap is dropped.
        """
        size = self.size(attempt_id)
        if offset > size or size > self.limit:
            return size
        kept = chunk[size - offset : self.limit - offset]
        if offset + len(chunk) > self.limit:
            notice = (
                f"\nkernelgate: the log passed its limit of {self.limit:,} bytes and ends here.\n"
            )
            kept += notice.encode()
        path = self.path(attempt_id)
        if not size:
            path.parent.mkdir(parents=True, exist_ok=True)
        # Written at its place and not appended, so two copies of one request do no harm.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as log:
            written = 0
            while written < len(kept):
                written += os.pwrite(log.fileno(), kept[written:], size + written)
        return size + len(kept)

    def read(self, attempt_id: int, offset: int, length: int) -> bytes:
        try:
            with self.path(attempt_id).open("rb") as log:
                log.seek(offset)
                return log.read(length)
        except FileNotFoundError:
            return b""

    def tail(self, attempt_id: int, length: int) -> str:
        start = max(0, self.size(attempt_id) - length)
        return self.read(attempt_id, start, length).decode(errors="replace")

    @contextmanager
    def lines(self, attempt_id: int) -> Iterator[LogFile]:
        log: BinaryIO
        try:
            log = self.path(attempt_id).open("rb")
        except FileNotFoundError:
            log = io.BytesIO()
        with log:
            size = log.seek(0, io.SEEK_END)
            yield LogFile(log, size, self._line_counts.of(attempt_id, log, size))

    def delete(self, attempt_id: int) -> None:
        self.path(attempt_id).unlink(missing_ok=True)
