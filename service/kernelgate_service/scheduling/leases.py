"""An attempt from its claim to its end: heartbeats, the worker's report, or expiry."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from time import monotonic
from typing import NamedTuple

from fastapi import HTTPException, Request
from sqlalchemy import ColumnElement, Executable, bindparam, cast, null, select, union_all, update

from kernelgate_service.context import Service, service_of
from kernelgate_service.core import clock
from kernelgate_service.core.background import step_each
from kernelgate_service.core.batching import Batched
from kernelgate_service.core.database.base import table_of
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet import pools
from kernelgate_service.runs.fleet.tables import Token
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt, Job
from kernelgate_service.scheduling import auth
from kernelgate_service.verdicts import judging
from kernelgate_workers.protocol.messages import LEASE_HEADER, Finish

_log = logging.getLogger(__name__)
_FRESH_SHARE = 0.8


class Held(NamedTuple):
    """An attempt, as the fence saw it."""

    id: int
    job_id: int
    run_id: int
    pool: str
    state: str
    lease_hash: str
    lease_expires_at: datetime | None


# Built once, on tables and not the ORM: a large fleet sends these hundreds of times a second.
_ATTEMPTS, _TOKENS = table_of(Attempt), table_of(Token)
_ATTEMPTS_AND_TOKENS: Executable = union_all(
    select(*_ATTEMPTS.c[Held._fields], cast(null(), _TOKENS.c.pools.type)).where(
        _ATTEMPTS.c.id.in_(bindparam("ids"))
    ),
    select(
        _TOKENS.c.id, null(), null(), null(), null(), _TOKENS.c.secret_hash, null(), _TOKENS.c.pools
    ).where(pools.IS_LIVE_TOKEN),
)
# One that is locked is being ended, or else is renewed by its next heartbeat.
_UNLOCKED = (
    select(_ATTEMPTS.c.id)
    .where(_ATTEMPTS.c.id.in_(bindparam("ids")), _ATTEMPTS.c.state == State.RUNNING)
    .with_for_update(key_share=True, skip_locked=True)
    .correlate(None)
)
_EXTEND = update(_ATTEMPTS).where(_ATTEMPTS.c.id.in_(_UNLOCKED))


def _fence(service: Service, asked: list[tuple[str, str, int]]) -> list[Held | HTTPException]:
    """Each is a token's hash, a lease and an attempt's id."""
    values = {"secret_hashes": [*{each[0] for each in asked}], "ids": [each[2] for each in asked]}
    rows = service.database.execute(_ATTEMPTS_AND_TOKENS, values)
    attempts = {row.id: Held(*row[:-1]) for row in rows if row[-1] is None}
    tokens = {row.lease_hash: (row.id, row[-1]) for row in rows if row[-1] is not None}

    def check(secret_hash: str, lease: str, attempt_id: int) -> Held | HTTPException:
        if secret_hash not in tokens:
            return auth.unknown_token()
        (token_id, served), attempt = tokens[secret_hash], attempts.get(attempt_id)
        if attempt and attempt.pool not in served:
            return HTTPException(403, "This attempt belongs to another pool.")
        if attempt is None or attempt.lease_hash != pools.digest(f"{token_id}:{lease}"):
            return _lost()
        return attempt

    return [check(*each) for each in asked]


def _extend(service: Service, ids: list[int]) -> list[None]:
    until = clock.now() + timedelta(seconds=service.settings.fleet.lease_seconds)
    service.database.execute(_EXTEND, {"ids": ids, "lease_expires_at": until})
    return [None] * len(ids)


# Apart, so that a heartbeat which writes nothing waits for no commit.
_FENCE, _EXTENSIONS = Batched(_fence, 0.005), Batched(_extend, 0.05)


async def leased(request: Request, attempt_id: int) -> Held:
    """The fence: nothing is read or written for an attempt without passing here."""
    asked = auth.secret_hash(request), request.headers.get(LEASE_HEADER, ""), attempt_id
    found = await _FENCE.ask(service_of(request), asked)
    if isinstance(found, HTTPException):
        raise found
    return found


def _lost() -> HTTPException:
    return HTTPException(409, "This lease has expired, or was never yours.")


async def renew(service: Service, attempt: Held) -> bool:
    """False once the attempt is no longer wanted.

    Heartbeats come often so that a cancel arrives soon. Only some need to write.
    """
    if attempt.state != State.RUNNING:
        return False
    now, lease = clock.now(), timedelta(seconds=service.settings.fleet.lease_seconds)
    if not attempt.lease_expires_at or attempt.lease_expires_at - now < lease * _FRESH_SHARE:
        await _EXTENSIONS.ask(service, attempt.id)
    return True


def finish(service: Service, attempt: Held | Attempt, report: Finish) -> None:
    """Ends a leased attempt. A repeat, or a report on a cancelled attempt, changes nothing."""
    if attempt.state != State.RUNNING:
        return
    with service.database.write() as session:
        current = lifecycle.lock_attempt(session, attempt.run_id, attempt.id)
        if current.lease_hash != attempt.lease_hash:
            raise _lost()
        if current.state == State.RUNNING:
            judging.end(session, current, report)


def expire_overdue(service: Service) -> None:
    overdue = (Attempt.state == State.RUNNING, Attempt.lease_expires_at < clock.now())
    _take_back(service, overdue, "stopped answering.")


def end_overrunning(service: Service, reachable_since: datetime) -> None:
    """A worker keeps a job's timeout itself. This is for one that is stuck, and still beats."""
    minutes = service.settings.fleet.overrun_minutes
    latest = clock.now() - timedelta(minutes=minutes)
    if reachable_since > latest:  # Its results may have been waiting for the service.
        return
    running = Attempt.state == State.RUNNING
    long = select(Attempt.id, Attempt.started_at, Job.spec).join(Attempt.job)
    with service.database.read() as session:
        found = session.execute(long.where(running, Attempt.started_at < latest)).all()
    late = [
        attempt_id
        for attempt_id, started_at, spec in found
        if started_at
        and started_at + timedelta(minutes=PlannedJob.model_validate(spec).timeout_minutes) < latest
    ]
    if late:
        why = f"had not ended the job {minutes:g} minutes after its timeout."
        _take_back(service, (running, Attempt.id.in_(late)), why)


def _take_back(service: Service, which: Sequence[ColumnElement[bool]], why: str) -> None:
    with service.database.read() as session:
        run_of = dict(session.execute(select(Attempt.id, Attempt.run_id).where(*which)).all())

    def take_back(attempt_id: int) -> bool:
        with service.database.write() as session:
            lifecycle.lock_run(session, run_of[attempt_id])
            same = select(Attempt).where(Attempt.id == attempt_id, *which)
            if attempt := session.scalar(same.with_for_update(key_share=True)):
                attempt.lease_hash, message = None, f"Worker {attempt.worker} {why}"
                _log.warning("attempt %d: %s", attempt.id, message)
                judging.end(session, attempt, Finish(outcome="infrastructure", message=message))
        return True

    step_each(run_of, take_back)


class Sweeper:
    """Expires leases, but only once this process has been reachable for a whole lease.

    While the service or its database is down no heartbeat can arrive, and that is no fault of the
    workers: they get a full lease to come back and deliver.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lease = service.settings.fleet.lease_seconds
        self._steady_since: float | None = None
        self._last_turn = self._deadlines_checked = 0.0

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
        if now - self._deadlines_checked >= self._lease:
            self._deadlines_checked = now
            end_overrunning(self._service, clock.now() - timedelta(seconds=now - since))
        self._last_turn = monotonic()
