"""What becomes of a job when its attempt ends."""

from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.attempts import AttemptPlan
from kernelgate_service.runs.states import Cause, State, Verdict
from kernelgate_service.runs.tables import Attempt


def read_reports(service: Service, attempt_id: int) -> object:
    """Parses what the attempt handed in. Called outside the write lock."""
    return None


def excluded_tests(session: Session, attempt: Attempt) -> list[str]:
    """Tests that must not run at all."""
    return []


def judge(service: Service, session: Session, attempt: Attempt, reports: object) -> None:
    """Called with the run locked and the attempt closed. `reports` is None for a lost attempt."""
    job = attempt.job
    if attempt.outcome == "passed" and not attempt.missing_reports:
        lifecycle.settle(session, job, State.PASSED)
    elif attempt.outcome in ("infrastructure", "cancelled"):
        lost = sum(earlier.outcome == attempt.outcome for earlier in job.attempts)
        if lost <= service.settings.verdicts.infrastructure_retries:
            plan = AttemptPlan(only_tests=attempt.only_tests, avoid_device=attempt.device)
            lifecycle.queue_attempt(session, job, plan, attempt.message)
        else:
            verdict = Verdict.INFRASTRUCTURE
            lifecycle.settle(session, job, State.ERRORED, verdict=verdict, detail=attempt.message)
    else:
        cause = Cause.TIMED_OUT if attempt.outcome == "timed_out" else None
        lifecycle.settle(
            session, job, State.FAILED, verdict=Verdict.NEW, detail=attempt.message, cause=cause
        )
