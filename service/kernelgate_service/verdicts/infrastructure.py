"""Failures that are the machine's: retried within a budget, and never green by themselves."""

import re
from collections.abc import Iterable, Sequence

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.results.cases import FAILING, PASSING, clean_name
from kernelgate_service.results.sheets import Sheet, details, sets_of
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import BRANCH_EVENTS, Event, State, Verdict
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts import findings, setbacks
from kernelgate_service.verdicts.evidence import invalidated_attempts, recent_attempts
from kernelgate_service.verdicts.tables import InvalidatedAttempt, Setback

_LOG_TAIL_BYTES = 2**20
_LOGS_CONSULTED = 100
# As workers of every version word it, and the sweep of leases.
_BROKEN_CARD = "failed its probe after the job"
_DURING_THE_JOB = re.compile(f"{_BROKEN_CARD}|disk is full|died while the job|stopped answering")


def log_complaint(service: Service, attempt_id: int) -> str | None:
    log = service.logs.tail(attempt_id, _LOG_TAIL_BYTES)
    return matching_rule(log, service.settings.verdicts.infrastructure_patterns)


def matching_rule(log: str, patterns: Iterable[str]) -> str | None:
    matches = (re.search(pattern, log, re.MULTILINE) for pattern in patterns)
    said = " and ".join(f'"{clean_name(found[0][:200])}"' for found in matches if found)
    return f"The log says {said}." if said else None


def machines_fault(
    service: Service,
    session: Session,
    attempt: Attempt,
    results: ResultSet | None,
    complaint: str | None,
) -> str | None:
    """Why the attempt's results say nothing about its code, if they do not."""
    if attempt.outcome in ("infrastructure", "cancelled"):
        return attempt.message or f"Worker {attempt.worker} could not finish the job."
    if not (complaint and results):
        return None if attempt.outcome == "passed" else complaint
    patterns = service.settings.verdicts.infrastructure_patterns
    blamed = [
        each
        for each in sets_of(session, attempt.job_id)
        if each.invalidated and each.log_complaint == complaint
        if not _failures_say_it(session, each, patterns)
    ]
    if attempt.outcome != "passed":
        again = blamed and Sheet(session, results).mask(PASSING).any()
        if _failures_say_it(session, results, patterns) or not (
            again or _is_usual(session, attempt, results)
        ):
            return complaint
    _reinstate(session, [each.attempt_id for each in blamed], complaint)
    return None


def _failures_say_it(session: Session, results: ResultSet, patterns: Sequence[str]) -> bool:
    failed = details(session, results, Sheet(session, results).having(FAILING)).values()
    return any(matching_rule(f"{each.message}\n{each.output}", patterns) for each in failed)


def _is_usual(session: Session, attempt: Attempt, results: ResultSet) -> bool:
    """The job prints that line on sound machines too, as a test of a full disk would."""
    run = attempt.job.run
    ours = Run.event.in_((*BRANCH_EVENTS, Event.BASELINE)) | Run.id.in_((run.id, run.parent_id))
    query = (
        select(ResultSet.log_complaint)
        .join(Run, Run.id == ResultSet.run_id)
        .where(ResultSet.series_id == results.series_id, ResultSet.attempt_id != attempt.id)
        .where(ResultSet.invalidated.is_(False), ours)
        .order_by(ResultSet.attempt_id.desc())
        .limit(_LOGS_CONSULTED)
    )
    return results.log_complaint in session.scalars(query).all()


def _reinstate(session: Session, attempt_ids: Sequence[int], complaint: str) -> None:
    """The line that they were thrown out for has turned out to be the job's own."""
    if not attempt_ids:
        return
    for_it = InvalidatedAttempt.attempt_id.in_(attempt_ids), InvalidatedAttempt.why == complaint
    ids = session.scalars(
        delete(InvalidatedAttempt).where(*for_it).returning(InvalidatedAttempt.attempt_id)
    ).all()
    session.execute(delete(Setback).where(Setback.attempt_id.in_(ids)))
    session.execute(
        update(ResultSet).where(ResultSet.attempt_id.in_(ids)).values(invalidated=False)
    )


def note_setback(session: Session, attempt: Attempt, why: str) -> None:
    """A change can break the machine that runs it, so that is held against it too."""
    if attempt.outcome != "infrastructure" or _DURING_THE_JOB.search(why):
        setbacks.record(session, attempt, why, grave=_BROKEN_CARD in why)


def invalidate(session: Session, attempts: Sequence[Attempt], why: str) -> None:
    session.add_all(
        InvalidatedAttempt(attempt_id=each.id, job_id=each.job_id, why=why) for each in attempts
    )
    ids = [attempt.id for attempt in attempts]
    session.execute(update(ResultSet).where(ResultSet.attempt_id.in_(ids)).values(invalidated=True))


def retry(service: Service, session: Session, job: Job, plan: AttemptPlan, why: str) -> None:
    invalidated = invalidated_attempts(session, job)
    tries = len({attempt.number for attempt in recent_attempts(job) if attempt.id in invalidated})
    if tries <= service.settings.verdicts.infrastructure_retries:
        lifecycle.queue_attempt(session, job, plan, f"{why} Trying again.")
        return
    why += f" Gave up after {tries} attempts." * (tries > 1)
    broken = select(func.count()).where(Setback.job_id == job.id, Setback.grave)
    if job.run.base_sha and (times := session.scalar(broken) or 0) > 1:
        why += f" This code has broken a card {times} times, so the change may be the cause."
    give_up(session, job, why)


def give_up(session: Session, job: Job, why: str) -> None:
    findings.blame_infrastructure(session, job, why)
    settle_as_errored(session, job, why)


def settle_as_errored(session: Session, job: Job, why: str) -> None:
    lifecycle.settle(session, job, State.ERRORED, verdict=Verdict.INFRASTRUCTURE, detail=why)
