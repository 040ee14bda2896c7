"""Cancelling some of a run's jobs, with the baseline runs that they wait for."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.states import UNFINISHED
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts.tables import Inquiry


def cancel_jobs(session: Session, run: Run, jobs: Iterable[Job], why: str) -> list[Job]:
    """Returns those that were unfinished."""
    stopped = lifecycle.cancel_jobs(session, run, jobs, why)
    awaited = select(Inquiry.baseline_run_id).where(Inquiry.job_id.in_([j.id for j in stopped]))
    serving = select(Run.id).where(Run.id.in_(awaited), Run.state.in_(UNFINISHED))
    for baseline_id in session.scalars(serving).all():
        lifecycle.cancel(session, lifecycle.lock_run(session, baseline_id), why)
    return stopped
