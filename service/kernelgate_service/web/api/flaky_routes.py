"""`/api/v1`: flaky tests and quarantine."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from kernelgate_service.context import ServiceDep
from kernelgate_service.web.access.viewer import Viewer
from kernelgate_service.web.api import flaky, quarantining
from kernelgate_service.web.api.flaky import FlakyView, QuarantineView
from kernelgate_service.web.api.paging import Page, sliced
from kernelgate_service.web.api.quarantining import QuarantineRequest

router = APIRouter(prefix="/api/v1")
Required = Annotated[str, Query(min_length=1, max_length=2000)]
Wanted = Annotated[flaky.FlakyFilter, Depends()]


@router.get("/flaky")
def list_flaky(service: ServiceDep, viewer: Viewer, wanted: Wanted) -> Page[FlakyView]:
    """The costliest first."""
    with service.database.read() as session:
        return flaky.list_flaky(session, viewer, wanted)


@router.get("/quarantines")
def list_quarantines(service: ServiceDep, viewer: Viewer, wanted: Wanted) -> Page[QuarantineView]:
    with service.database.read() as session:
        held = flaky.list_quarantines(session, viewer, wanted)
    items, following = sliced(held, wanted.cursor, wanted.limit)
    return Page(items=items, next=following)


@router.post("/quarantines")
def add_quarantine(service: ServiceDep, viewer: Viewer, asked: QuarantineRequest) -> QuarantineView:
    return quarantining.add(service, viewer, asked)


@router.delete("/quarantines", status_code=204)
def release_quarantine(
    service: ServiceDep, viewer: Viewer, repository: Required, test: Required
) -> None:
    quarantining.release(service, viewer, repository, test)
