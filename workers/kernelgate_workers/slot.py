"""One card's loop: claim, run, deliver."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from kernelgate_workers.client import Client, ServiceRejected, Unavailable, parse, retry_pause
from kernelgate_workers.devices.health import Health
from kernelgate_workers.jobs.execution import execute
from kernelgate_workers.jobs.lease import Lease, Ticket
from kernelgate_workers.jobs.log import LogSender
from kernelgate_workers.jobs.results import Parcel
from kernelgate_workers.machine import Machine
from kernelgate_workers.protocol.messages import Assignment, Claim

log = logging.getLogger(__name__)

# Under the 30 seconds after which many proxies give up on an answer.
_LONG_POLL_SECONDS = 20
# A notification may go to a worker that cannot take the job, so an idle slot asks anyway.
_ASK_ANYWAY_SECONDS = 10
_DISK_RETRY_SECONDS = 2
_FAILURES_WORTH_A_WORD = 10


class WaitingRoom:
    """Where idle slots wait for a notification."""

    def __init__(self, is_listening: Callable[[], bool]) -> None:
        self.is_listening = is_listening
        self._changed = threading.Condition()
        self._idle: set[object] = set()

    def wait(self, seconds: float) -> None:
        seat = object()
        with self._changed:
            self._idle.add(seat)
            self._changed.notify_all()
            self._changed.wait_for(lambda: seat not in self._idle, seconds)
            self._idle.discard(seat)

    def wake(self) -> bool:
        """Wakes them all, since a job may ask for one card or avoid one. False if none is idle."""
        with self._changed:
            anyone = bool(self._idle)
            self._idle.clear()
            self._changed.notify_all()
        return anyone

    def wait_for_anyone(self, seconds: float) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(lambda: self._idle, seconds))


class Slot:
    def __init__(
        self,
        machine: Machine,
        client: Client,
        health: Health,
        room: WaitingRoom,
        stopping: threading.Event,
        draining: threading.Event,
    ) -> None:
        self.health = health
        self.busy = False
        self._machine = machine
        self._client = client
        self._room = room
        self._stopping = stopping
        self._draining = draining
        self._folder = machine.job_folder(health.card)

    def run(self) -> None:
        lease, failures = secrets.token_hex(24), 0
        while not self._draining.is_set():
            if not self._is_fit():
                continue
            listening = self._room.is_listening()
            try:
                job = self._claim(lease, 0 if listening else _LONG_POLL_SECONDS)
            except (Unavailable, ServiceRejected) as error:
                if failures == _FAILURES_WORTH_A_WORD:
                    log.warning("card %s cannot claim work: %s", self.health.card.id, error)
                # The answer may be what was lost, so the same lease asks again.
                self._draining.wait(retry_pause(failures))
                failures += 1
                continue
            if job:
                self._work(job, lease)
            elif listening and self._room.is_listening():
                self._room.wait(_ASK_ANYWAY_SECONDS)
            lease, failures = secrets.token_hex(24), 0

    def _is_fit(self) -> bool:
        """If it is not, this waits a while first."""
        self.health.note_machine(self._clear_folder() or self._machine.disk_problem(self._folder))
        if self.health.machine_problem:
            self._draining.wait(_DISK_RETRY_SECONDS)
            return False
        if self.health.problem:
            if not self._draining.wait(self._machine.config.probe.retry_seconds):
                self.health.probe()
            return False
        return True

    def _clear_folder(self) -> str:
        try:
            self._folder.remove()
        except OSError as error:
            return f"the last job's files cannot be removed: {error}"
        return ""

    def _claim(self, lease: str, wait: float) -> Assignment | None:
        card = self.health.card.id
        claim = Claim(worker=self._machine.name, device=card, lease=lease, wait_seconds=wait)
        body = self._client.send("POST", "claim", claim, timeout=wait + 20)
        return parse(Assignment, body) if body else None

    def _work(self, job: Assignment, lease_key: str) -> None:
        self.busy = True
        started = time.monotonic()
        ticket = Ticket(
            attempt_id=job.attempt_id, lease=lease_key, heartbeat_seconds=job.heartbeat_seconds
        )
        parcel = Parcel(self._machine.undelivered, ticket)
        try:
            with (
                ExitStack() as afterwards,
                Lease(self._client, ticket, self._stopping) as lease,
                LogSender(lease, parcel.log) as sender,
            ):
                result = execute(self._machine, self.health, job, lease, parcel, afterwards)
                parcel.seal(result)
                delivered = parcel.deliver(lease, sender, result)
            self._clear_folder()
        finally:
            self.busy = False
        if delivered:
            outcome, seconds = result.finish.outcome, time.monotonic() - started
            log.info("attempt %d, %s: %s in %.1f s", job.attempt_id, job.job, outcome, seconds)
