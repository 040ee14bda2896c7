"""Pools with their queues and waiting times, and workers with their cards."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.settings import Settings
from kernelgate_service.runs.fleet.pools import known_pools
from kernelgate_service.runs.fleet.tables import Worker
from kernelgate_service.runs.fleet.workers import device_key, usable_devices
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.scheduling.waits import Waits
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Page, sliced
from kernelgate_service.web.api.pool_use import recent_use

_ATTEMPTS_CONSIDERED = 1000
_FORGOTTEN_AFTER = timedelta(days=7)


class Queue(BaseModel):
    pool: str
    vendor: str
    cards: int  # Healthy, on live workers that are not draining.
    running: int = 0
    queued: int = 0
    oldest_queued_at: datetime | None = None


class PoolView(Queue):
    """With figures for the last 24 hours."""

    expected_wait_seconds: float | None  # For a job that joins the queue now.
    finished: int
    busy_seconds: float
    use: float | None  # The share of today's cards' time.
    median_wait_seconds: float | None
    p95_wait_seconds: float | None


class CardView(BaseModel):
    id: str
    model: str
    healthy: bool
    problem: str
    busy: bool
    job_id: int | None = None  # Left out where the viewer may not see the job.
    job: str | None = None


class WorkerView(BaseModel):
    id: int
    name: str
    pools: list[str]
    state: str  # live, draining or offline
    seen_at: datetime
    sandboxed: bool
    versions: dict[str, str]
    cards: list[CardView]
    manageable: bool


class FleetView(BaseModel):
    pools: list[PoolView]
    workers: Page[WorkerView]


def queues(session: Session, settings: Settings, viewer: Rights) -> list[Queue]:
    """Of the viewer's own pools, and those with a job that they can see. Counts cover all jobs."""
    cards = usable_devices(session)
    pools = _pools_with(session, viewer, known_pools(session, settings), viewer.visible_runs)
    found = {
        pool: Queue(pool=pool, vendor=settings.access.vendor_of(pool), cards=len(cards[pool]))
        for pool in pools
    }
    open_attempts = (
        select(Attempt.pool, Attempt.state, func.count(), func.min(Attempt.queued_at))
        .where(Attempt.state.in_((State.QUEUED, State.RUNNING)))
        .group_by(Attempt.state, Attempt.pool)
    )
    for pool, state, count, oldest in session.execute(open_attempts):
        if pool in found and state == State.QUEUED:
            found[pool].queued, found[pool].oldest_queued_at = count, oldest
        elif pool in found:
            found[pool].running = count
    return sorted(found.values(), key=lambda queue: (queue.vendor.lower(), queue.pool))


def get_fleet(
    session: Session,
    settings: Settings,
    viewer: Rights,
    pool: str | None,
    cursor: int | None,
    limit: int,
) -> FleetView:
    pools = [q for q in queues(session, settings, viewer) if not pool or q.pool == pool]
    items, following = sliced(workers(session, viewer, [q.pool for q in pools]), cursor, limit)
    waits = Waits(session)
    return FleetView(
        pools=[_with_use(session, queue, waits) for queue in pools],
        workers=Page(items=items, next=following),
    )


def workers(session: Session, viewer: Rights, pools: Collection[str]) -> list[WorkerView]:
    """A pool that runs only private jobs keeps its machines to its members."""
    shown = _pools_with(session, viewer, pools, viewer.visible_details)
    now = clock.now()
    running: defaultdict[str | None, dict[str, Job]] = defaultdict(dict)
    for device, pool, job in session.execute(
        select(Attempt.device, Attempt.pool, Job).join(Job).where(Attempt.state == State.RUNNING)
    ):
        running[device][pool] = job
    # Held, so that each job finds its run without a query.
    ids = {job.run_id for jobs in running.values() for job in jobs.values()}
    _runs = session.scalars(select(Run).where(Run.id.in_(ids))).all()

    def card(worker: Worker, device: dict[str, object]) -> CardView:
        jobs = running[device_key(worker.name, str(device["id"]))]
        job = next((jobs[pool] for pool in worker.pools if pool in jobs), None)
        view = CardView.model_validate({**device, "busy": job is not None})
        if job and viewer.can_see_details(job):
            view.job_id, view.job = job.id, job.name
        return view

    recent = select(Worker).where(Worker.live_until > now - _FORGOTTEN_AFTER)
    found = [
        WorkerView(
            id=worker.id,
            name=worker.name,
            pools=[pool for pool in worker.pools if pool in shown or viewer.can_manage(pool)],
            state=_state(worker, now),
            seen_at=worker.seen_at,
            sandboxed=worker.sandboxed,
            versions=worker.versions,
            cards=[card(worker, device) for device in worker.devices],
            manageable=can_drain(viewer, worker),
        )
        for worker in session.scalars(recent.order_by(Worker.name, Worker.id))
        if shown.intersection(worker.pools)
    ]
    return sorted(found, key=lambda worker: worker.state == "offline")


def can_drain(viewer: Rights, worker: Worker) -> bool:
    return all(map(viewer.can_manage, worker.pools or [""]))


def _state(worker: Worker, now: datetime) -> str:
    if worker.live_until <= now:
        return "offline"
    return "draining" if worker.draining else "live"


def _pools_with(
    session: Session, viewer: Rights, pools: Collection[str], seen: ColumnElement[bool]
) -> set[str]:
    def has_job(pool: str) -> bool:
        attempts = select(Attempt.job_id).filter_by(pool=pool).order_by(Attempt.finished_at.desc())
        recent = attempts.limit(_ATTEMPTS_CONSIDERED).subquery()
        job = select(Job.id).join(Run).where(Job.id == recent.c.job_id, seen).exists()
        return session.scalar(select(recent).where(job).limit(1)) is not None

    return {pool for pool in pools if viewer.can_manage(pool) or has_job(pool)}


def _with_use(session: Session, queue: Queue, waits: Waits) -> PoolView:
    has_a_free_card = queue.queued + queue.running < queue.cards
    return PoolView(
        **dict(queue),
        **vars(recent_use(session, queue.pool, queue.cards)),
        expected_wait_seconds=0 if has_a_free_card else waits.estimate(queue.pool).seconds,
    )
