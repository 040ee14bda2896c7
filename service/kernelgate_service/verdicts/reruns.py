"""Re-running only what failed."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.tables import Finding
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import WHOLE_JOB, AttemptPlan
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts import completeness
from kernelgate_service.verdicts.evidence import Evidence

MAX_LISTED = 5000  # Past this many tests, the whole job runs.


def rerun_failed(session: Session, run: Run, jobs: Iterable[Job], by: str) -> list[Job]:
    """`lifecycle.rerun`, narrowed to the failed tests wherever those are all that went wrong."""
    jobs = list(jobs)
    return lifecycle.rerun(session, run, jobs, by, {job.name: _plan(session, job) for job in jobs})


def _plan(session: Session, job: Job) -> AttemptPlan:
    if job.state != State.FAILED:
        return WHOLE_JOB
    evidence = Evidence(session, job)
    query = select(Finding.name).where(Finding.job_id == job.id, Finding.blocks | job.excused)
    names = list(session.scalars(query.order_by(Finding.name).limit(MAX_LISTED + 1)))
    complete = completeness.full_runs(evidence) and not completeness.first_flaw(evidence)
    narrow = complete and 0 < len(names) <= MAX_LISTED
    return AttemptPlan(only_tests=names if narrow else None, avoid_device=job.attempts[-1].device)
