"""An attempt's log: masked, kept in a file, and sent from there as it grows."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from kernelgate_workers.client import ServiceRejected, ShutOut, Unavailable, parse
from kernelgate_workers.errors import LeaseLost
from kernelgate_workers.jobs.lease import Lease
from kernelgate_workers.jobs.masking import Masker
from kernelgate_workers.protocol.messages import LogReply

# Under the time between heartbeats, so that a job which keeps printing needs none.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 4.5
# Proxies commonly refuse a larger body.
_CHUNK_BYTES = 2**20


def pause_at(age: float) -> float:
    """Between sends. It grows with the job's age, so that a large fleet makes few requests."""
    return min(max(age / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)


class LogWriter:
    def __init__(self, path: Path, limit: int) -> None:
        self.error: OSError | None = None
        self._file = path.open("ab", buffering=0)
        # One byte more than the limit tells the service that the log was cut.
        self._room = limit + 1
        self._masker = Masker(())
        self._mid_line = False

    def hide(self, secrets: Iterable[str]) -> None:
        self._masker = Masker(secrets)

    def write(self, chunk: bytes) -> None:
        self._mid_line = not chunk.endswith(b"\n")
        if self._room > 0:
            self._keep(self._masker.feed(chunk))

    def say(self, message: str) -> None:
        start = "\n" if self._mid_line else ""
        self.write(f"{start}kernelgate: {message}\n".encode(errors="replace"))

    def close(self) -> None:
        self._keep(self._masker.flush())
        self._file.close()

    def _keep(self, text: bytes) -> None:
        text = text[: self._room]
        self._room -= len(text)
        try:
            while text:
                text = text[self._file.write(text) :]
        except OSError as error:
            self.error = error


class LogSender:
    """Sends in the background while it is entered."""

    def __init__(self, lease: Lease, path: Path) -> None:
        self._lease = lease
        self._path = path
        self._sent = 0
        self._full = False
        self._lock = threading.Lock()
        self._left = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_sending, name="log", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()

    def catch_up(self) -> None:
        with self._lock, suppress(FileNotFoundError), self._path.open("rb") as file:
            while not self._full:
                file.seek(self._sent)
                if not (chunk := file.read(_CHUNK_BYTES)):
                    return
                body = self._lease.send("PUT", "log", params={"offset": self._sent}, content=chunk)
                reply = parse(LogReply, body)
                self._sent, self._full = reply.size, reply.full
                if reply.cancel is not None:
                    self._lease.note_beat(reply.cancel)

    def _keep_sending(self) -> None:
        pause, started = _SHORTEST_PAUSE, time.monotonic()
        while not self._left.wait(pause):
            try:
                self.catch_up()
                pause = pause_at(time.monotonic() - started)
            except (Unavailable, ServiceRejected, ShutOut, LeaseLost):
                pause = min(pause * 2, _LONGEST_PAUSE)
