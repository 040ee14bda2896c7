"""A worker's hold on one attempt: its heartbeats, and requests that outlast an outage."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel

from kernelgate_workers.client import (
    Client,
    ServiceRejected,
    ShutOut,
    Unavailable,
    parse,
    retry_pause,
)
from kernelgate_workers.errors import Cancelled, Infrastructure, LeaseLost
from kernelgate_workers.protocol.messages import LEASE_HEADER, HeartbeatReply

Result = TypeVar("Result")

STOPPED = "The worker was stopped."
# A request that fails across this many good heartbeats is not waiting out an outage.
_HOPELESS_AFTER_BEATS = 20


class Ticket(BaseModel):
    attempt_id: int
    lease: str
    heartbeat_seconds: float


class Lease:
    """Sends heartbeats while it is entered."""

    def __init__(self, client: Client, ticket: Ticket, stopping: threading.Event) -> None:
        self.stopping = stopping
        self._client = client
        self._ticket = ticket
        self._released = threading.Event()
        self._cancelled = False
        self._lost = False
        self._beats = 0
        self._beat_at = time.monotonic()

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()

    def check(self) -> None:
        """Raises once the job should stop."""
        if self._lost:
            raise LeaseLost
        if self._cancelled:
            raise Cancelled("It was cancelled.")
        if self.stopping.is_set():
            raise Infrastructure(STOPPED)

    def note_beat(self, cancel: bool) -> None:
        """The service has renewed the lease, so the next heartbeat can wait."""
        self._cancelled |= cancel
        self._beat_at = time.monotonic()

    def watched(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.check()
            yield chunk

    def send(self, method: str, path: str, body: BaseModel | None = None, **options: Any) -> bytes:
        with self.stream(method, path, body, **options) as response:
            return response.read()

    def stream(
        self, method: str, path: str, body: BaseModel | None = None, **options: Any
    ) -> AbstractContextManager[httpx.Response]:
        address = f"attempts/{self._ticket.attempt_id}/{path}"
        headers = {LEASE_HEADER: self._ticket.lease, **options.pop("headers", {})}
        return self._client.stream(method, address, body, headers=headers, **options)

    def insist(
        self, request: Callable[[], Result], between: Callable[[], None] = lambda: None
    ) -> Result:
        """Repeats `request` for as long as the service is away, or until `between` raises."""
        failures, beats_seen = 0, set()
        while True:
            try:
                return request()
            except ServiceRejected as refusal:
                if refusal.status in (403, 409):
                    self._lost = True
                    raise LeaseLost from refusal
                raise
            except Unavailable as error:
                beats_seen.add(self._beats)
                if len(beats_seen) > _HOPELESS_AFTER_BEATS:
                    raise Infrastructure(f"The service kept failing: {error}") from error
            if self._lost:
                raise LeaseLost
            between()
            time.sleep(min(retry_pause(failures), self._ticket.heartbeat_seconds))
            failures += 1

    def _keep_beating(self) -> None:
        pause = self._ticket.heartbeat_seconds
        while not (self._released.wait(self._beat_at + pause - time.monotonic()) or self._lost):
            if time.monotonic() < self._beat_at + pause:
                continue
            with suppress(Unavailable):
                try:
                    reply = self.send("POST", "heartbeat", timeout=max(2 * pause, 5))
                    self.note_beat(parse(HeartbeatReply, reply).cancel)
                    self._beats += 1
                except ServiceRejected as refusal:
                    self._lost = refusal.status in (403, 409)
                except ShutOut:
                    self._lost = True
            self._beat_at = time.monotonic()
