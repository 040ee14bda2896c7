"""`/api/v1`: the tests of a run."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from kernelgate_service.context import ServiceDep
from kernelgate_service.results import queries
from kernelgate_service.results.cases import STATUSES
from kernelgate_service.web.access.lookup import Id, readable_run, require_details
from kernelgate_service.web.access.viewer import Viewer
from kernelgate_service.web.api.paging import Cursor, Text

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
