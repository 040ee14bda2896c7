"""Loading what a viewer names, or refusing. What may not be read looks as if it were not there."""

from typing import Annotated

from fastapi import HTTPException, Path
from sqlalchemy.orm import Session

from kernelgate_service.core.database.base import MAX_ID
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.web.access.rights import Rights

Id = Annotated[int, Path(ge=0, le=MAX_ID)]


def readable_repository(viewer: Rights, name: str) -> str:
    """Its name as it is stored."""
    if stored := viewer.repository_named(name):
        return stored
    raise HTTPException(404, "There is no such repository, or you may not see it.")


def filtered_repositories(viewer: Rights, name: str | None) -> frozenset[str]:
    """For an optional filter: the one that it names, or else all that may be read."""
    return frozenset([readable_repository(viewer, name)]) if name else viewer.repositories


def readable_run(session: Session, viewer: Rights, run_id: int) -> Run:
    run = session.get(Run, run_id)
    if run is None or not viewer.can_read(run.repository):
        raise HTTPException(404, "There is no such run, or you may not see it.")
    return run


def readable_job(session: Session, viewer: Rights, job_id: int) -> Job:
    """For its state. Anything more needs `require_details`."""
    job = session.get(Job, job_id)
    if job is None or not viewer.can_read(job.run.repository):
        raise HTTPException(404, "There is no such job, or you may not see it.")
    return job


def require_details(viewer: Rights, job: Job) -> Job:
    if not viewer.can_see_details(job):
        raise HTTPException(403, "This job is private: only its vendor's members see its details.")
    return job


def detailed_attempt(session: Session, viewer: Rights, attempt_id: int) -> Attempt:
    attempt = session.get(Attempt, attempt_id)
    if attempt is None or not viewer.can_read(attempt.job.run.repository):
        raise HTTPException(404, "There is no such attempt, or you may not see it.")
    require_details(viewer, attempt.job)
    return attempt
