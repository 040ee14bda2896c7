"""An attempt from its claim to its end: heartbeats, the worker's report, or expiry."""

import logging
from datetime import timedelta
from time import monotonic

from fastapi import HTTPException
from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from kernelgate_service import clock
from kernelgate_service.context import Service
from kernelgate_service.fleet import auth, pools
from kernelgate_service.fleet.tables import Token
from kernelgate_service.runs import attempts, lifecycle
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts import judging
from kernelgate_workers.protocol.messages import Finish

_log = logging.getLogger(__name__)
_FRESH_SHARE = 0.8
# One query, built once: a large fleet asks it hundreds of times a second.
_TOKEN_AND_ATTEMPT = pools.LIVE_TOKEN.add_columns(Attempt).outerjoin_from(
    Token, Attempt, Attempt.id == bindparam("id")
)


def leased(session: Session, authorization: str, attempt_id: int, lease: str) -> Attempt:
    """The fence: nothing is read or written for an attempt without passing here."""
    asked = {"secret_hash": pools.digest(auth.secret_in(authorization)), "id": attempt_id}
    if (found := session.execute(_TOKEN_AND_ATTEMPT, asked).first()) is None:
        raise auth.unknown_token()
    token: Token = found[0]
    attempt: Attempt | None = found[1]
    if attempt is not None and attempt.pool not in token.pools:
        raise HTTPException(403, "This attempt belongs to another pool.")
    if attempt is None or attempt.lease_hash != pools.digest(f"{token.id}:{lease}"):
        raise _lost()
    return attempt


def _lost() -> HTTPException:
    return HTTPException(409, "This lease has expired, or was never yours.")


def is_wearing_out(service: Service, attempt: Attempt) -> bool:
    """Heartbeats come often so that a cancel arrives soon. Only some need to write."""
    fresh = timedelta(seconds=service.settings.fleet.lease_seconds * _FRESH_SHARE)
    return not attempt.lease_expires_at or attempt.lease_expires_at - clock.now() < fresh


def extend(service: Service, attempt: Attempt) -> bool:
    """False once the attempt is no longer wanted."""
    until = clock.now() + timedelta(seconds=service.settings.fleet.lease_seconds)
    with service.database.write() as session:
        still_running = update(Attempt).where(
            Attempt.id == attempt.id, Attempt.state == State.RUNNING
        )
        extended = still_running.values(lease_expires_at=until).returning(Attempt.id)
        return session.scalar(extended) is not None


def finish(service: Service, attempt: Attempt, report: Finish) -> None:
    """Ends a leased attempt. A repeat, or a report on a cancelled attempt, changes nothing."""
    if attempt.state != State.RUNNING:
        return
    if is_wearing_out(service, attempt):
        extend(service, attempt)  # Reading a large report takes a while.
    reports = judging.read_reports(service, attempt.id)
    with service.database.write() as session:
        lifecycle.lock_run(session, attempt.run_id)
        current = session.get_one(Attempt, attempt.id)
        if current.lease_hash != attempt.lease_hash:
            raise _lost()
        if current.state == State.RUNNING:
            attempts.close(current, report)
            judging.judge(service, session, current, reports)


def expire_overdue(service: Service) -> None:
    overdue = (Attempt.state == State.RUNNING, Attempt.lease_expires_at < clock.now())
    with service.database.read() as session:
        found = session.execute(select(Attempt.id, Attempt.run_id).where(*overdue)).all()
    for attempt_id, run_id in found:
        with service.database.write() as session:
            lifecycle.lock_run(session, run_id)
            same = select(Attempt).where(Attempt.id == attempt_id, *overdue)
            if attempt := session.scalar(same.with_for_update(key_share=True)):
                _log.warning("attempt %d: worker %s went quiet", attempt.id, attempt.worker)
                attempt.lease_hash = None
                message = f"Worker {attempt.worker} stopped answering."
                attempts.close(attempt, Finish(outcome="infrastructure", message=message))
                judging.judge(service, session, attempt, None)


class Sweeper:
    """Expires leases, but only once this process has been reachable for a whole lease.

    While the service or its database is down no heartbeat can arrive, and that is no fault of the
    workers: they get a full lease to come back and deliver.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lease = service.settings.fleet.lease_seconds
        self._steady_since: float | None = None
        self._last_turn = 0.0

    def sweep(self) -> None:
        since, self._steady_since = self._steady_since, None  # Stays unset if the database fails.
        with self._service.database.read() as session:
            session.execute(select(1))
        now = monotonic()
        if since is None or now - self._last_turn > max(self._lease / 2, 3):
            since = now
        self._steady_since = since
        if now - since >= self._lease:
            expire_overdue(self._service)
        self._last_turn = monotonic()
