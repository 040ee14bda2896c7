"""Failures that are the machine's: retried within a budget, and never green by themselves."""

import re
from collections.abc import Iterable, Sequence

from sqlalchemy import update
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.results.cases import clean_name
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import State, Verdict
from kernelgate_service.runs.tables import Attempt, Job
from kernelgate_service.verdicts import findings
from kernelgate_service.verdicts.evidence import invalidated_attempts, recent_attempts
from kernelgate_service.verdicts.tables import InvalidatedAttempt

_LOG_TAIL_BYTES = 2**20


def log_complaint(service: Service, attempt_id: int) -> str | None:
    log = service.logs.tail(attempt_id, _LOG_TAIL_BYTES)
    return matching_rule(log, service.settings.verdicts.infrastructure_patterns)


def matching_rule(log: str, patterns: Iterable[str]) -> str | None:
    for pattern in patterns:
        if found := re.search(pattern, log, re.MULTILINE):
            return f'The log says "{clean_name(found[0][:200])}".'
    return None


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
    else:
        give_up(session, job, f"{why} Gave up after {tries} attempts." if tries > 1 else why)


def give_up(session: Session, job: Job, why: str) -> None:
    findings.blame_infrastructure(session, job, why)
    lifecycle.settle(session, job, State.ERRORED, verdict=Verdict.INFRASTRUCTURE, detail=why)
