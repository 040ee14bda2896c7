"""What becomes of a job when its attempt ends."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.database.engine import writing
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.git.diffs import changed_words
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.results.cases import Parsed
from kernelgate_service.results.measurements.reading import read_measurements
from kernelgate_service.results.reading import read_cases
from kernelgate_service.results.storing import Packed, pack, store
from kernelgate_service.results.tables import Measurement
from kernelgate_service.runs import attempts, lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import Event, State
from kernelgate_service.runs.tables import Attempt, Run, StoredFile
from kernelgate_service.verdicts import changed_tests, infrastructure
from kernelgate_service.verdicts.assessment import assess, awaits_verdict
from kernelgate_service.verdicts.baselines import asked_jobs
from kernelgate_service.verdicts.flaky import quarantine
from kernelgate_service.verdicts.tables import Unjudged
from kernelgate_workers.protocol.messages import Finish

TOPIC = "verdicts"


@dataclass(frozen=True)
class Reports:
    cases: Packed | None = None
    measurements: Sequence[Measurement] = ()
    log_complaint: str | None = None  # It counts only if the attempt failed.
    changed: list[str] | None = None  # The tests that a pull request's diff touches.


def end(session: Session, attempt: Attempt, finish: Finish) -> None:
    """Called with the run locked. The job goes on running until the task has judged it."""
    attempts.close(attempt, finish)
    session.add(Unjudged(attempt_id=attempt.id, run_id=attempt.run_id))
    announce(session, TOPIC)


def read_reports(service: Service, attempt_id: int) -> Reports:
    """Parses what the attempt handed in. Called outside the write lock."""
    with service.database.read() as session:
        handed_in = (StoredFile.attempt_id == attempt_id, StoredFile.kind != "artifact")
        query = select(StoredFile).where(*handed_in).order_by(StoredFile.path)
        files = session.scalars(query).all()
        attempt = session.get_one(Attempt, attempt_id) if files else None
        run, first = attempt and attempt.job.run, attempt and lists_its_tests(attempt)
    parsed = read_cases(service.blobs, files)
    return Reports(
        cases=pack(parsed) if parsed else None,
        measurements=read_measurements(service, run, files) if run else (),
        log_complaint=infrastructure.log_complaint(service, attempt_id),
        changed=_changed(service, run, parsed) if run and parsed and first else None,
    )


def lists_its_tests(attempt: Attempt) -> bool:
    """The first does, and leaving failures out may let the runner get to further ones."""
    return bool(attempt.without_tests) or (attempt.is_whole and not attempt.round)


def _changed(service: Service, run: Run, parsed: Parsed) -> list[str] | None:
    if run.event != Event.PULL_REQUEST or parsed.backend or not run.base_sha:
        return None
    try:
        words = changed_words(service.mirror(run.repository), run.base_sha, run.sha)
    except GitError:
        return []
    return changed_tests.edited(list(parsed.cases), words)


def excluded_tests(session: Session, attempt: Attempt) -> list[str]:
    """Tests that must not run in this attempt."""
    return sorted(
        {*quarantine.disabled_tests(session, attempt.job), *(attempt.without_tests or ())}
    )


def judge(service: Service, session: Session, attempt: Attempt, reports: Reports | None) -> None:
    """Of an attempt that has ended. `reports` is None for a lost one."""
    with writing(session):
        lifecycle.lock_attempt(session, attempt.run_id, attempt.id)
        _keep(service, session, attempt, reports or Reports())
        session.execute(update(Unjudged).filter_by(attempt_id=attempt.id).values(stored=True))
    if awaits_verdict(attempt):
        assess(service, session, attempt.job)


def _keep(service: Service, session: Session, attempt: Attempt, reports: Reports) -> None:
    """Stores the results, even of a job cancelled meanwhile, and does what needs no weighing."""
    job, wanted = attempt.job, awaits_verdict(attempt)
    results = store(session, attempt, reports.cases) if reports.cases else None
    if results and (reports.log_complaint or reports.changed is not None):
        results.log_complaint, results.changed = reports.log_complaint, reports.changed
    if why := infrastructure.machines_fault(
        service, session, attempt, results, reports.log_complaint
    ):
        infrastructure.invalidate(session, [attempt], why)
        infrastructure.note_setback(session, attempt, why)
        plan = AttemptPlan(attempt.only_tests, attempt.without_tests, avoid_device=attempt.device)
        if wanted:
            infrastructure.retry(service, session, job, plan, why)
        return
    session.add_all(reports.measurements)
    if not wanted or job.run.event != Event.BASELINE:
        return
    if attempt.outcome == "passed" and not (results and results.failing):
        lifecycle.settle(session, job, State.PASSED)
    else:
        # Failed tests in a job that is only needed are not what is being asked about.
        only_needed = job not in asked_jobs(job.run) and bool(results and results.failing)
        lifecycle.settle(session, job, State.FAILED, excused=only_needed, detail=attempt.message)
