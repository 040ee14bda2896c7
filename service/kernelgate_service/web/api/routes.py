"""`/api/v1`: what the dashboard shows, as JSON."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from kernelgate_service.context import ServiceDep
from kernelgate_service.web.access.lookup import Id, detailed_attempt
from kernelgate_service.web.access.viewer import Viewer
from kernelgate_service.web.api import (
    actions,
    artifacts,
    branches,
    fleet,
    logs,
    overview,
    run_search,
    runs,
)
from kernelgate_service.web.api.breakages import describe_culprits
from kernelgate_service.web.api.paging import Cursor, Limit, Page, Text
from kernelgate_service.web.manual.submitting import Submission, submit
from kernelgate_service.web.manual.targets import InvalidSubmission

router = APIRouter(prefix="/api/v1")

_LOG_CHUNK_BYTES = 2**20
Offset = Annotated[int, Query(ge=0, le=2**40)]


@router.get("/runs")
def list_runs(
    service: ServiceDep, viewer: Viewer, wanted: Annotated[run_search.RunFilter, Depends()]
) -> Page[runs.RunSummary]:
    with service.database.read() as session:
        return run_search.list_runs(session, viewer, wanted)


@router.get("/runs/{run_id}")
def get_run(service: ServiceDep, viewer: Viewer, run_id: Id) -> runs.RunView:
    with service.database.read() as session:
        return runs.get_run(session, viewer, run_id)


@router.get("/jobs/{job_id}")
def get_job(service: ServiceDep, viewer: Viewer, job_id: Id) -> runs.JobDetails:
    with service.database.read() as session:
        return runs.get_job(session, viewer, job_id)


@router.get("/attempts/{attempt_id}/log")
def read_log(service: ServiceDep, viewer: Viewer, attempt_id: Id, offset: Offset = 0) -> Response:
    """Up to 1 MiB from `offset`; empty at the end."""
    with service.database.read() as session:
        detailed_attempt(session, viewer, attempt_id)
    chunk = service.logs.read(attempt_id, offset, _LOG_CHUNK_BYTES)
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, no-cache"}
    return Response(chunk, headers=headers, media_type="text/plain")


@router.get("/attempts/{attempt_id}/log.txt")
def download_log(service: ServiceDep, viewer: Viewer, attempt_id: Id) -> StreamingResponse:
    return logs.download(service, viewer, attempt_id)


@router.get("/attempts/{attempt_id}/lines")
def read_lines(
    service: ServiceDep,
    viewer: Viewer,
    attempt_id: Id,
    wanted: Annotated[logs.LogRequest, Depends()],
) -> logs.LogWindow:
    return logs.read_window(service, viewer, attempt_id, wanted)


@router.get("/attempts/{attempt_id}/artifacts")
def list_artifacts(
    service: ServiceDep, viewer: Viewer, attempt_id: Id, cursor: Cursor = None, limit: Limit = 100
) -> Page[artifacts.FileView]:
    with service.database.read() as session:
        return artifacts.list_files(session, viewer, attempt_id, cursor, limit)


@router.get("/attempts/{attempt_id}/artifacts/{path:path}")
def download_artifact(
    service: ServiceDep, viewer: Viewer, attempt_id: Id, path: str
) -> StreamingResponse:
    with service.database.read() as session:
        file = artifacts.find_file(session, viewer, attempt_id, path)
    return artifacts.download(service, file)


@router.get("/latest/{path:path}")
def download_latest_green(
    service: ServiceDep, viewer: Viewer, path: str, repository: str, branch: str, job: str
) -> StreamingResponse:
    """An artifact of the branch's newest green run."""
    with service.database.read() as session:
        attempt_id = artifacts.latest_green(session, viewer, repository, branch, job)
        file = artifacts.find_file(session, viewer, attempt_id, path)
    return artifacts.download(service, file)


@router.get("/overview")
def get_overview(service: ServiceDep, viewer: Viewer, cursor: Cursor = None) -> overview.Overview:
    with service.database.read() as session:
        return overview.get_overview(session, service.settings, viewer, cursor)


@router.get("/branches")
def get_branch(
    service: ServiceDep,
    viewer: Viewer,
    repository: Text = None,
    branch: Text = None,
    cursor: Cursor = None,
    limit: Limit = 30,
) -> branches.BranchView:
    with service.database.read() as session:
        view = branches.get_branch(session, viewer, repository, branch, cursor, limit)
    describe_culprits(service, viewer, view.repository, view.broken)
    return view


@router.get("/fleet")
def get_fleet(
    service: ServiceDep, viewer: Viewer, pool: Text = None, cursor: Cursor = None, limit: Limit = 50
) -> fleet.FleetView:
    with service.database.read() as session:
        return fleet.get_fleet(session, service.settings, viewer, pool, cursor, limit)


class Submitted(BaseModel):
    id: int
    url: str


@router.post("/runs", status_code=201)
def submit_run(service: ServiceDep, viewer: Viewer, submission: Submission) -> Submitted:
    """Runs a repository's pipeline for one commit. Nothing is reported to GitHub."""
    try:
        run_id = submit(service, submission, viewer)
    except InvalidSubmission as refusal:
        raise HTTPException(refusal.status, str(refusal)) from None
    return Submitted(id=run_id, url=f"{service.public_url}/runs/{run_id}")


@router.post("/runs/{run_id}/rerun")
def rerun(
    service: ServiceDep, viewer: Viewer, run_id: Id, job: Text = None
) -> dict[str, list[str]]:
    """One job in full, or else what failed."""
    return {"jobs": actions.rerun(service, viewer, run_id, job)}


@router.post("/runs/{run_id}/cancel")
def cancel(
    service: ServiceDep, viewer: Viewer, run_id: Id, job: Text = None
) -> dict[str, list[str]]:
    """One job, or else all that have not finished."""
    return {"jobs": actions.cancel(service, viewer, run_id, job)}


@router.post("/workers/{worker_id}/drain", status_code=204)
def drain(service: ServiceDep, viewer: Viewer, worker_id: Id, draining: bool = True) -> None:
    actions.drain(service, viewer, worker_id, draining)
