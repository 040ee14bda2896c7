"""What becomes of a job when its attempt ends."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.results.measurements.reading import read_measurements
from kernelgate_service.results.reading import read_cases
from kernelgate_service.results.storing import Packed, pack, store
from kernelgate_service.results.tables import Measurement
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import Event, State
from kernelgate_service.runs.tables import Attempt, StoredFile
from kernelgate_service.verdicts import infrastructure
from kernelgate_service.verdicts.assessment import assess
from kernelgate_service.verdicts.flaky import quarantine


@dataclass(frozen=True)
class Reports:
    cases: Packed | None = None
    measurements: Sequence[Measurement] = ()
    log_complaint: str | None = None  # It counts only if the attempt failed.


def read_reports(service: Service, attempt_id: int) -> Reports:
    """Parses what the attempt handed in. Called outside the write lock."""
    with service.database.read() as session:
        handed_in = (StoredFile.attempt_id == attempt_id, StoredFile.kind != "artifact")
        query = select(StoredFile).where(*handed_in).order_by(StoredFile.path)
        files = session.scalars(query).all()
        run = session.get_one(Attempt, attempt_id).job.run if files else None
    parsed = read_cases(service.blobs, files)
    return Reports(
        cases=pack(parsed) if parsed else None,
        measurements=read_measurements(service, run, files) if run else (),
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
        infrastructure.invalidate(session, [attempt], why)
        plan = AttemptPlan(only_tests=attempt.only_tests, avoid_device=attempt.device)
        infrastructure.retry(service, session, job, plan, why)
        return
    session.add_all(reports.measurements)
    if job.run.event != Event.BASELINE:
        assess(service, session, job)
    elif attempt.outcome == "passed" and not (results and results.failing):
        lifecycle.settle(session, job, State.PASSED)
    else:
        # Failed tests in a job that is only needed are not what is being asked about.
        only_needed = job is not job.run.jobs[-1] and bool(results and results.failing)
        lifecycle.settle(session, job, State.FAILED, excused=only_needed, detail=attempt.message)


def _machines_fault(attempt: Attempt, reports: Reports) -> str | None:
    if attempt.outcome in ("infrastructure", "cancelled"):
        return attempt.message or f"Worker {attempt.worker} could not finish the job."
    return None if attempt.outcome == "passed" else reports.log_complaint
