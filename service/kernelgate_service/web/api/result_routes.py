"""`/api/v1`: tests, conformance, flakes and skips."""

from typing import Annotated

from fastapi import APIRouter, Depends

from kernelgate_service.context import ServiceDep
from kernelgate_service.web.access.lookup import Id
from kernelgate_service.web.access.viewer import Viewer
from kernelgate_service.web.api import (
    cases,
    comparing,
    expectations,
    history,
    matrix,
    scores,
    skips,
)
from kernelgate_service.web.api.paging import Cursor, Limit, Page, Text

router = APIRouter(prefix="/api/v1")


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
def get_case(service: ServiceDep, viewer: Viewer, job_id: Id, name: str) -> cases.CaseView:
    with service.database.read() as session:
        return cases.get_case(session, service.settings, viewer, job_id, name)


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
    service: ServiceDep, viewer: Viewer, op: str, source: Annotated[scores.Source, Depends()]
) -> matrix.OpView:
    with service.database.read() as session:
        return matrix.get_op(session, service.settings, viewer, op, source)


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
