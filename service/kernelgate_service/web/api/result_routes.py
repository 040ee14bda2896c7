"""`/api/v1`: tests, conformance and skips."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel

from kernelgate_service.context import ServiceDep
from kernelgate_service.results import queries
from kernelgate_service.results.cases import STATUSES
from kernelgate_service.web.access.lookup import Id, readable_run, require_details
from kernelgate_service.web.access.viewer import Viewer
from kernelgate_service.web.api import (
    cases,
    comparing,
    expectations,
    history,
    matrix,
    reproduction,
    skips,
)
from kernelgate_service.web.api.paging import Cursor, Limit, Number, Page, Text
from kernelgate_service.web.api.reproduction_format import Reproduction

router = APIRouter(prefix="/api/v1")


class TestResult(BaseModel):
    job: str
    name: str
    status: str
    verdict: str | None
    evidence: str | None


class TestPage(BaseModel):
    total: int
    items: list[TestResult]
    next: str | None  # Pass it as `cursor` for the following page.


@router.get("/runs/{run_id}/tests")
def list_tests(
    service: ServiceDep,
    viewer: Viewer,
    run_id: Id,
    job: Text = None,
    status: Text = None,
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> TestPage:
    """Each test's latest result over its job's attempts: job by job, failing tests first.

    `status` takes one status, or several with commas between them.
    """
    statuses = [word.strip() for word in status.split(",")] if status else []
    if unknown := [word for word in statuses if word not in STATUSES]:
        raise HTTPException(422, f"There is no status {unknown[0]!r}; use {', '.join(STATUSES)}.")
    start, total = cursor or 0, 0
    items: list[TestResult] = []
    with service.database.read() as session:
        run = readable_run(session, viewer, run_id)
        if job is None:
            jobs = [each for each in run.jobs if viewer.can_see_details(each)]
        elif not (jobs := [require_details(viewer, j) for j in run.jobs if j.name == job]):
            raise HTTPException(404, "The run has no job of that name.")
        for each in jobs:
            offset, room = max(0, start - total), limit - len(items)
            page = queries.list_tests(session, each, statuses=statuses, offset=offset, limit=room)
            total += page.total
            items += [TestResult(job=each.name, **vars(test)) for test in page.items]
    following = str(start + limit) if start + limit < total else None
    return TestPage(total=total, items=items, next=following)


@router.get("/runs/{run_id}/failures")
def list_failures(service: ServiceDep, viewer: Viewer, run_id: Id) -> Page[cases.JobTests]:
    """Each job's counts and notes, and its first failures in full."""
    with service.database.read() as session:
        return Page(items=cases.of_run(session, viewer, run_id))


@router.get("/jobs/{job_id}/tests")
def list_job_tests(
    service: ServiceDep, viewer: Viewer, job_id: Id, wanted: Annotated[cases.TestFilter, Depends()]
) -> cases.TestList:
    with service.database.read() as session:
        return cases.list_tests(session, viewer, job_id, wanted)


@router.get("/jobs/{job_id}/case")
def get_case(
    service: ServiceDep, viewer: Viewer, job_id: Id, name: str, attempt: Number = None
) -> cases.CaseView:
    """With `attempt`, as that attempt reported it."""
    with service.database.read() as session:
        return cases.get_case(session, service.settings, viewer, job_id, name, attempt)


@router.get("/jobs/{job_id}/reproduction")
def get_reproduction(
    service: ServiceDep, viewer: Viewer, job_id: Id, name: str | None = None
) -> Reproduction:
    """For `kernelgate repro --job`: the job's commits, variables and commands."""
    with service.database.read() as session:
        return reproduction.get_reproduction(service, session, viewer, job_id, name)


@router.get("/history")
def get_history(
    service: ServiceDep,
    viewer: Viewer,
    repository: str,
    name: str,
    pool: Text = None,
    cursor: Cursor = None,
    limit: Limit = 30,
) -> history.History:
    with service.database.read() as session:
        return history.get_history(session, viewer, repository, name, pool, cursor, limit)


@router.get("/matrix")
def get_matrix(
    service: ServiceDep, viewer: Viewer, wanted: Annotated[matrix.MatrixFilter, Depends()]
) -> matrix.Matrix:
    with service.database.read() as session:
        return matrix.get_matrix(session, service.settings, viewer, wanted)


@router.get("/ops/{op:path}")
def get_op(
    service: ServiceDep, viewer: Viewer, op: str, wanted: Annotated[matrix.OpFilter, Depends()]
) -> matrix.OpView:
    with service.database.read() as session:
        return matrix.get_op(session, service.settings, viewer, op, wanted)


@router.get("/compare")
def compare(
    service: ServiceDep, viewer: Viewer, wanted: Annotated[comparing.CompareFilter, Depends()]
) -> comparing.Comparison:
    with service.database.read() as session:
        return comparing.compare(session, viewer, wanted)


@router.get("/skips")
def get_skips(
    service: ServiceDep, viewer: Viewer, wanted: Annotated[skips.SkipFilter, Depends()]
) -> skips.SkipsView:
    with service.database.read() as session:
        return skips.get_skips(session, viewer, wanted)


@router.get("/expectations")
def list_expectations(
    service: ServiceDep,
    viewer: Viewer,
    repository: Text = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[expectations.Expectation]:
    """Those of default branches, oldest first."""
    with service.database.read() as session:
        return expectations.list_expectations(session, viewer, repository, cursor, limit)
