"""What a person can do from the dashboard or the API. Each is written to the audit log."""

from fastapi import HTTPException
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.audit import record
from kernelgate_service.runs import lifecycle, rules
from kernelgate_service.runs.fleet.tables import Worker
from kernelgate_service.runs.fleet.workers import set_draining
from kernelgate_service.runs.states import UNFINISHED
from kernelgate_service.runs.tables import Run
from kernelgate_service.verdicts.cancelling import cancel_jobs
from kernelgate_service.verdicts.reruns import rerun_failed
from kernelgate_service.web.access.lookup import readable_run
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api import fleet
from kernelgate_service.web.api.runs import newer_run


class AlreadyDone(HTTPException):
    """Things are as the request wanted them, as after the first click of a double click."""

    def __init__(self, detail: str) -> None:
        super().__init__(409, detail)


def rerun(service: Service, viewer: Rights, run_id: int, job: str | None) -> list[str]:
    """One job in full, or else what failed. Returns the jobs that will run."""
    with service.database.write() as session:
        run, actor = _controlled(session, viewer, run_id)
        if newer := newer_run(session, run):
            raise HTTPException(409, f"Run {newer} has replaced this one; re-run that instead.")
        chosen = [j for j in run.jobs if (j.name == job if job else rules.went_wrong(j))]
        if job and not chosen:
            raise HTTPException(404, "The run has no job of that name.")
        run_again = lifecycle.rerun if job else rerun_failed
        names = [again.name for again in run_again(session, run, chosen, actor)]
        if not names:
            raise AlreadyDone("There is nothing to re-run: it is running, or did not fail.")
        record(session, actor, "re-run", f"run {run.id}", ", ".join(names))
    return names


def cancel(service: Service, viewer: Rights, run_id: int, job: str | None = None) -> list[str]:
    """One job, or else the whole run. Returns the jobs that were stopped."""
    with service.database.write() as session:
        run, actor = _controlled(session, viewer, run_id)
        chosen, why = [each for each in run.jobs if each.name == job], f"Cancelled by {actor}."
        if job and not chosen:
            raise HTTPException(404, "The run has no job of that name.")
        if (chosen[0] if job else run).state not in UNFINISHED:
            raise AlreadyDone(f"The {'job' if job else 'run'} has already finished.")
        stopped = (
            cancel_jobs(session, run, chosen, why) if job else lifecycle.cancel(session, run, why)
        )
        names = [each.name for each in stopped]
        record(session, actor, "cancel", f"run {run_id}", ", ".join(names))
    return names


def drain(service: Service, viewer: Rights, worker_id: int, draining: bool) -> None:
    with service.database.write() as session:
        worker = session.get(Worker, worker_id)
        if worker is None or viewer.name is None or not fleet.can_drain(viewer, worker):
            raise HTTPException(404, "There is no such worker in your vendor's pools.")
        set_draining(session, worker, draining, viewer.name)


def _controlled(session: Session, viewer: Rights, run_id: int) -> tuple[Run, str]:
    run = readable_run(session, viewer, run_id)
    if viewer.name is None or not viewer.can_control(run):
        raise HTTPException(403, "Only the author and people with write access may do this.")
    return lifecycle.lock_run(session, run_id), viewer.name
