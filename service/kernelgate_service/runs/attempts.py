"""Putting an attempt in the queue, and ending it."""

import logging
from datetime import timedelta

from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.database.signals import WORK_QUEUED, announce
from kernelgate_service.runs.planned import WHOLE_JOB, AttemptPlan
from kernelgate_service.runs.states import UNFINISHED, State
from kernelgate_service.runs.tables import Attempt, Job
from kernelgate_workers.protocol.messages import Finish

# Fair queueing: a run's n-th job in a pool stands in line as if it had come n steps later. So a
# small run is not stuck behind a large one, and newcomers cannot hold a large one back for ever.
_FAIRNESS_STEP = timedelta(minutes=1)

DEMANDS_MADE = "demands"

_log = logging.getLogger(__name__)

_STATE_AFTER = {
    "passed": State.PASSED,
    "failed": State.FAILED,
    "timed_out": State.FAILED,
    "cancelled": State.CANCELLED,
    "infrastructure": State.ERRORED,
}


def enqueue(session: Session, job: Job, plan: AttemptPlan = WHOLE_JOB) -> Attempt:
    run, now = job.run, clock.now()
    number, round_ = 1, 0
    if job.attempts:
        last = job.attempts[-1]
        number, round_ = (last.number, last.round + 1) if plan.confirming else (last.number + 1, 0)
    ahead = sum(
        other is not job and other.pool == job.pool and other.state in (State.QUEUED, State.RUNNING)
        for other in run.jobs
    )
    attempt = Attempt(
        run_id=run.id,
        number=number,
        round=round_,
        requested_by=plan.requested_by,
        pool=job.pool,
        priority=run.priority,
        turn=now + ahead * _FAIRNESS_STEP,
        only_tests=plan.only_tests,
        without_tests=plan.without_tests,
        avoid_device=plan.avoid_device,
        require_device=plan.require_device,
        demands=job.demands,
        state=State.QUEUED,
        queued_at=now,
    )
    job.attempts.append(attempt)
    job.attempt = number
    announce(session, WORK_QUEUED)
    announce(session, queue_topic(job.pool))
    if job.demands:
        announce(session, DEMANDS_MADE)
    return attempt


def queue_topic(pool: str) -> str:
    return f"{WORK_QUEUED}:{pool}"


def close(attempt: Attempt, finish: Finish) -> None:
    attempt.state = _STATE_AFTER[finish.outcome]
    attempt.outcome = finish.outcome
    attempt.exit_code = finish.exit_code
    attempt.message = finish.message
    attempt.missing_reports = finish.missing_reports
    attempt.failed_step = finish.failed_step
    attempt.versions = {**(attempt.versions or {}), **finish.versions}
    attempt.finished_at = clock.now()
    fields = {name: getattr(attempt, name) for name in ("run_id", "pool", "device", "outcome")}
    _log.info("attempt %s: %s", attempt.id, finish.outcome, extra={"fields": fields})
    # One that left failures out and passed has made what the steps after them make.
    useful = attempt.is_whole or (attempt.without_tests and finish.outcome == "passed")
    if useful and finish.outcome in ("passed", "failed"):
        attempt.job.output_attempt_id = attempt.id


def cancel_open(job: Job, why: str) -> None:
    """A running attempt keeps its lease, so its worker hears "cancel" and can send its last log."""
    if job.state in UNFINISHED and job.attempts and job.attempts[-1].state in UNFINISHED:
        close(job.attempts[-1], Finish(outcome="cancelled", message=why[:2000]))
