"""Handing the next attempt to a worker. Priority and fairness are decided here, at claim time."""

from datetime import timedelta

from fastapi import HTTPException
from sqlalchemy import ColumnElement, bindparam, literal_column, or_, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet import pools, workers
from kernelgate_service.runs.fleet.tables import Token, Worker
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.scheduling import hardware
from kernelgate_workers.protocol.messages import Claim

_HELD = Attempt.lease_hash == bindparam("lease_hash")
# The state is spelt out, so that a prepared plan knows how few rows have it.
ANY_QUEUED = (
    select(Attempt.id)
    .where(Attempt.state == literal_column(f"'{State.QUEUED}'"))
    .where(Attempt.pool.in_(bindparam("pools")))
    .limit(1)
)
# All that an idle card's claim needs.
_GLANCE = select(
    select(Attempt.id).where(_HELD).label("held_id"),
    select(Attempt.state).where(_HELD).label("held_state"),
    select(Worker.id).where(*workers.IS_NAMED).label("worker_id"),
    ANY_QUEUED.label("queued_id"),
)


def claim_next(service: Service, token: Token, claim: Claim) -> int | None:
    """The id of the attempt now leased to the claimant, if there was one to take."""
    lease_hash = pools.digest(f"{token.id}:{claim.lease}")
    asked = {
        "lease_hash": lease_hash,
        "token_id": token.id,
        "name": claim.worker,
        "pools": token.pools,
    }
    while True:
        (seen,) = service.database.execute(_GLANCE, asked)
        if seen.held_id:
            return int(seen.held_id) if seen.held_state == State.RUNNING else None
        if not seen.worker_id:
            raise HTTPException(409, f"Worker {claim.worker} has not sent its presence yet.")
        if not seen.queued_id:
            return None
        with service.database.read() as session:  # The search takes no write lock.
            worker = session.get_one(Worker, seen.worker_id)
            card = next((d for d in worker.devices if d["id"] == claim.device), None)
            if worker.draining or card is None or not card["healthy"]:
                return None
            if hardware.is_lent(session, worker, claim.device):
                return None
            attempt = _first_in_line(session, worker, claim.device)
            if attempt is None:
                return None
        with service.database.write() as session:
            attempt = lifecycle.lock_attempt(session, attempt.run_id, attempt.id)
            if attempt.state != State.QUEUED:
                continue
            if attempt.demands and not hardware.take_cards(
                session, attempt, worker.id, claim.device
            ):
                return None
            device = workers.device_key(worker.name, claim.device)
            lease = timedelta(seconds=service.settings.fleet.lease_seconds)
            attempt.lease_hash, attempt.lease_expires_at = lease_hash, clock.now() + lease
            attempt.worker, attempt.device = worker.name, device
            attempt.device_model, attempt.versions = card["model"], worker.versions
            lifecycle.begin(session, attempt)
            return attempt.id


def _first_in_line(session: Session, worker: Worker, slot: str) -> Attempt | None:
    device = workers.device_key(worker.name, slot)

    own = {workers.device_key(worker.name, card["id"]) for card in worker.devices}
    # One that requires another card of this machine may need this one as well.
    beside = Attempt.demands.is_not(None) & Attempt.require_device.in_(own)
    for_it = or_(Attempt.require_device.is_(None), Attempt.require_device == device)

    def first(*conditions: ColumnElement[bool]) -> Attempt | None:
        in_line = (
            select(Attempt)
            .where(Attempt.state == State.QUEUED, Attempt.pool.in_(worker.pools), *conditions)
            .where(for_it | beside if len(own) > 1 else for_it)
            .order_by(Attempt.priority.desc(), Attempt.turn, Attempt.id)
        )
        attempt = session.scalar(in_line.limit(1))
        if attempt and attempt.demands:
            return hardware.first_suitable(session, in_line, worker, slot)
        return attempt

    attempt = first()
    if attempt is None or attempt.avoid_device not in own:
        return attempt
    # Another host where the pool has one, else another card, else this one after all.
    usable = workers.usable_devices(session)
    only_host = Attempt.pool.in_([pool for pool in worker.pools if usable[pool] <= own])
    only_card = Attempt.pool.in_([pool for pool in worker.pools if usable[pool] <= {device}])
    elsewhere = or_(Attempt.avoid_device.is_(None), Attempt.avoid_device.not_in(own))
    return first(elsewhere | (only_host & (Attempt.avoid_device != device)) | only_card)
