"""What becomes of a job when its attempt ends."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.flaky import quarantine
from kernelgate_service.results.reading import read_cases
from kernelgate_service.results.storing import Packed, pack, store
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.attempts import AttemptPlan
from kernelgate_service.runs.states import Event, State
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.storage.tables import StoredFile
from kernelgate_service.verdicts import infrastructure
from kernelgate_service.verdicts.assessment import assess


@dataclass(frozen=True)
class Reports:
    cases: Packed | None = None
    log_complaint: str | None = None  # It counts only if the attempt failed.


def read_reports(service: Service, attempt_id: int) -> Reports:
    """Parses what the attempt handed in. Called outside the write lock."""
    with service.database.read() as session:
        handed_in = (StoredFile.attempt_id == attempt_id, StoredFile.kind != "artifact")
        query = select(StoredFile).where(*handed_in).order_by(StoredFile.path)
        files = session.scalars(query).all()
    parsed = read_cases(service.blobs, files)
    return Reports(
        cases=pack(parsed) if parsed else None,
        log_complaint=infrastructure.log_complaint(service, attempt_id),
    )


def excluded_tests(session: Session, attempt: Attempt) -> list[str]:
    """Tests that must not run at all."""
    return sorted(quarantine.disabled_tests(session, attempt.job))


def judge(service: Service, session: Session, attempt: Attempt, reports: Reports | None) -> None:
    """Called with the run locked and the attempt closed. `reports` is None for a lost attempt."""
    job, reports = attempt.job, reports or Reports()
    results = store(session, attempt, reports.cases) if reports.cases else None
    if why := _machines_fault(attempt, reports):
        infrastructure.spoil(session, [attempt], why)
        plan = AttemptPlan(only_tests=attempt.only_tests, avoid_device=attempt.device)
        infrastructure.retry(service, session, job, plan, why)
    elif job.run.event == Event.CONTROL and not _others_need(attempt):
        passed = attempt.outcome == "passed" and not (results and results.failing)
        state = State.PASSED if passed else State.FAILED
        lifecycle.settle(session, job, state, detail=attempt.message)
    elif job.run.event == Event.CONTROL:
        # Failed tests in a job that this one needs are not what is being asked about.
        built = attempt.outcome == "passed" or bool(results and results.failing)
        state = State.PASSED if attempt.outcome == "passed" else State.FAILED
        lifecycle.settle(session, job, state, excused=built and state == State.FAILED)
    else:
        assess(service, session, job)


def _others_need(attempt: Attempt) -> bool:
    return attempt.job is not attempt.job.run.jobs[-1]


def _machines_fault(attempt: Attempt, reports: Reports) -> str | None:
    if attempt.outcome in ("infrastructure", "cancelled"):
        return attempt.message or f"Worker {attempt.worker} could not finish the job."
    return None if attempt.outcome == "passed" else reports.log_complaint
