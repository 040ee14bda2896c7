"""Saying at once that no worker of a pool has what a job demands."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.database.engine import Database
from kernelgate_service.runs import attempts, lifecycle
from kernelgate_service.runs.fleet.tables import Token, Worker
from kernelgate_service.runs.fleet.workers import device_key
from kernelgate_service.runs.states import UNFINISHED, Cause, State, Verdict
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.scheduling.hardware import (
    Demands,
    cards_in,
    fitting_slots,
    images_of,
    labels_of,
)
from kernelgate_service.verdicts.prose import counted, some
from kernelgate_workers.protocol.messages import Finish

_NOT_STARTED = (State.WAITING, State.QUEUED)


def refuse_unmeetable(database: Database) -> None:
    """A worker that is only away counts, and so does a pool that has never had one: those wait."""
    asking = select(Job).join(Job.run).where(Run.state.in_(UNFINISHED), Run.hold.is_(None))
    with database.read() as session:
        jobs = session.scalars(
            asking.where(Job.demands.is_not(None), Job.state.in_(_NOT_STARTED))
        ).all()
        workers = known_workers(session) if jobs else []
    for job in jobs:
        pool = [worker for worker in workers if job.pool in worker.pools]
        demands = job.demands or {}
        if pool and not any(fitting_slots(demands, job.pool, w, healthy=False) for w in pool):
            with database.write() as session:
                lifecycle.lock_run(session, job.run_id)
                _refuse(session, session.get_one(Job, job.id), pool)


def known_workers(session: Session) -> Sequence[Worker]:
    return session.scalars(select(Worker).join(Token).where(Token.revoked_at.is_(None))).all()


def able_devices(demands: Demands, pool: str, workers: Sequence[Worker]) -> set[str]:
    """The cards that could serve it now, busy or not."""
    return {
        device_key(worker.name, slot)
        for worker in workers
        if pool in worker.pools and worker.live_until > clock.now() and not worker.draining
        for slot in fitting_slots(demands, pool, worker, healthy=True)
    }


def described(demands: Demands) -> str:
    parts = [counted(demands["cards"], "card")] if demands["cards"] > 1 else []
    parts += [f"{name} {' or '.join(values)}" for name, values in demands["labels"].items()]
    parts += [f"the image {demands['image']}"] if demands["image"] else []
    return " and ".join(parts) or "a version of kernelgate that can run this job"


def _refuse(session: Session, job: Job, pool: Sequence[Worker]) -> None:
    if job.state not in _NOT_STARTED or job.cause == Cause.EVIDENCE or job.demands is None:
        return
    why = f"No worker of pool {job.pool} has {described(job.demands)}."
    if not job.private:  # Everyone sees this sentence, even for a private job.
        offers = dict.fromkeys(_offered(job.demands, job.pool, worker) for worker in pool)
        why += f" Its workers have: {some([f'({offer})' for offer in offers])}."
    give_up(session, job, why)


def give_up(session: Session, job: Job, why: str) -> None:
    """For want of a worker."""
    if job.state == State.QUEUED:
        attempts.close(job.attempts[-1], Finish(outcome="infrastructure", message=why[:2000]))
    verdict = Verdict.INFRASTRUCTURE
    lifecycle.settle(
        session, job, State.ERRORED, verdict=verdict, detail=why, cause=Cause.NO_WORKER
    )


def _offered(demands: Demands, pool: str, worker: Worker) -> str:
    if worker.offer is None:
        return "an older kernelgate"
    cards = worker.offer["cards"]
    labels = labels_of(worker, next(iter(cards.values()), ""))
    parts = [counted(sum(map(cards_in, cards)), "card")]
    parts += [
        f"{name} {labels[name.casefold()]}" if name.casefold() in labels else f"no {name}"
        for name in demands["labels"]
    ]
    if demands["image"]:
        images = images_of(worker, pool)
        parts.append(f"the images {some(images)}" if images else "no images")
    return ", ".join(parts)
