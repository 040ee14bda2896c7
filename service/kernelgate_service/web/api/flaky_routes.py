"""`/api/v1`: flaky tests and quarantine."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from kernelgate_service.context import ServiceDep
from kernelgate_service.verdicts.flaky import quarantine
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.access.viewer import Viewer
from kernelgate_service.web.api import flaky
from kernelgate_service.web.api.flaky import FlakyView, QuarantineView
from kernelgate_service.web.api.paging import Page, sliced

router = APIRouter(prefix="/api/v1")
Required = Annotated[str, Query(min_length=1, max_length=2000)]
Wanted = Annotated[flaky.FlakyFilter, Depends()]


class QuarantineRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    repository: str = Field(max_length=200)
    test: str = Field(min_length=1, max_length=2000)
    reason: str
    pool: str | None = Field(default=None, max_length=100)
    owner: str | None = Field(default=None, max_length=100)
    disabled: bool = False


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
    repository, by = _maintained(viewer, asked.repository)
    try:
        with service.database.write() as session:
            held = quarantine.add_by_hand(
                session,
                service.settings.verdicts.quarantine,
                repository,
                asked.test,
                reason=asked.reason,
                by=by,
                pool=asked.pool,
                owner=asked.owner,
                disabled=asked.disabled,
                private_pools=None if viewer.administrator else sorted(viewer.pools),
            )
            return flaky.view_of(session, held)
    except quarantine.QuarantineError as refusal:
        raise HTTPException(422, str(refusal)) from None


@router.delete("/quarantines", status_code=204)
def release_quarantine(
    service: ServiceDep, viewer: Viewer, repository: Required, test: Required
) -> None:
    repository, by = _maintained(viewer, repository)
    try:
        with service.database.write() as session:
            held = flaky.visible_quarantines(session, viewer, repository)
            quarantine.release_by_hand(session, held, test, by)
    except quarantine.QuarantineError as refusal:
        raise HTTPException(404, str(refusal)) from None


def _maintained(viewer: Rights, repository: str) -> tuple[str, str]:
    repository = readable_repository(viewer, repository)
    if viewer.name is None or not viewer.can_write(repository):
        raise HTTPException(403, "Only people with write access may change a quarantine.")
    return repository, viewer.name
