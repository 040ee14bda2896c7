"""What `kernelgate repro --job` needs to run a job again on a developer's machine.

It holds no source and no secret. Commits come from the developer's own remote, and files through
the routes that check who asks.
"""

from fastapi import HTTPException
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.results import queries
from kernelgate_service.runs.tables import Attempt, Job, StoredFile
from kernelgate_service.scheduling.assignments import UnreadableInput, assignment
from kernelgate_service.upstreams import builds
from kernelgate_service.web.access.lookup import readable_job, require_details
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.reproduction_format import Download, Reproduction, Source
from kernelgate_workers.protocol.messages import Assignment, Upload


def get_reproduction(
    service: Service, session: Session, viewer: Rights, job_id: int, name: str | None
) -> Reproduction:
    job = require_details(viewer, readable_job(session, viewer, job_id))
    case = None if name is None else queries.case(session, job, name)
    if name is not None and case is None:
        raise HTTPException(404, "The job has no test of that name.")
    own = _assigned(service, session, job)
    own.only_tests = None if name is None else [name]
    places = [(own.repository, own.clone_url, own.commit, "")]
    places += [(each.repository, each.clone_url, each.commit, each.path) for each in own.upstreams]
    return Reproduction(
        sources=[_source(service, *place) for place in places],
        downloads=[
            _download(file, pin.path)
            for pin in job.plan.inputs
            if pin.job
            for file in builds.files_of(session, pin)
        ],
        builds=[_assigned(service, session, need) for need in _builds(job)],
        job=own,
        scripted=bool(
            case and case.op and own.conform and (case.status != "xpassed" or case.reproduce)
        ),
    )


def _download(file: StoredFile, folder: str) -> Download:
    stored = dict(Upload.model_validate(file, from_attributes=True))
    places = {"path": f"{folder}/{file.path}", "stored_path": file.path}
    return Download.model_validate({**stored, **places, "attempt_id": file.attempt_id})


def _builds(job: Job) -> list[Job]:
    needs = [
        need
        for need in job.all_needs()
        if (need.plan.artifacts or need.plan.trees)
        and (need.attempts or need.output_attempt_id)
        and job.gets_files_of(need)
    ]
    return sorted(needs, key=lambda need: (len(need.all_needs()), need.id))


def _assigned(service: Service, session: Session, job: Job) -> Assignment:
    attempt = next((each for each in reversed(job.attempts) if not each.round), None)
    if attempt is None and job.output_attempt_id:  # A build that another run made.
        attempt = session.get(Attempt, job.output_attempt_id)
    if attempt is None:
        raise HTTPException(409, f"The job {job.name} has not run.")
    try:
        whole = assignment(service, session, attempt)
    except UnreadableInput as error:
        raise HTTPException(410, str(error)) from None
    whole.inputs, whole.cards, whole.cache_scopes = [], [], []
    whole.publish = whole.only_tests = None
    return whole


def _source(service: Service, repository: str, clone_url: str, commit: str, path: str) -> Source:
    try:
        merges = service.mirror(repository).merges_in(commit)
    except GitError:
        raise HTTPException(410, f"The service no longer has {commit} of {repository}.") from None
    return Source(
        repository=repository, clone_url=clone_url, commit=commit, path=path, merges=merges
    )
