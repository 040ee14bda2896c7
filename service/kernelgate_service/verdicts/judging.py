"""What becomes of a job when its attempt ends."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.results.cases import FAILING
from kernelgate_service.results.reading import read_cases
from kernelgate_service.results.sheets import Sheet
from kernelgate_service.results.storing import Packed, pack, store
from kernelgate_service.results.tables import Finding, JobResults
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.attempts import AttemptPlan
from kernelgate_service.runs.states import Cause, State, Verdict
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.storage.tables import StoredFile


def read_reports(service: Service, attempt_id: int) -> Packed | None:
    """Parses what the attempt handed in. Called outside the write lock."""
    with service.database.read() as session:
        handed_in = (StoredFile.attempt_id == attempt_id, StoredFile.kind != "artifact")
        files = session.scalars(
            select(StoredFile).where(*handed_in).order_by(StoredFile.path)
        ).all()
    parsed = read_cases(service.blobs, files)
    return pack(parsed) if parsed else None


def excluded_tests(session: Session, attempt: Attempt) -> list[str]:
    """Tests that must not run at all."""
    return []


def judge(service: Service, session: Session, attempt: Attempt, reports: Packed | None) -> None:
    """Called with the run locked and the attempt closed. `reports` is None for a lost attempt."""
    job = attempt.job
    failing: list[str] = []
    if reports:
        store(session, attempt, reports)
        failing = Sheet(session, session.get_one(JobResults, job.id)).having(FAILING)
        session.execute(delete(Finding).where(Finding.job_id == job.id))
        judged = {"verdict": Verdict.NEW, "blocks": True, "evidence": "", "attempt_id": attempt.id}
        session.add_all(Finding(job_id=job.id, name=name, **judged) for name in failing)
    flawed = failing or attempt.missing_reports or (reports and reports.problems)
    if attempt.outcome == "passed" and not flawed:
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
