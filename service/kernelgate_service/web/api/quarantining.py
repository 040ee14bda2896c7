"""Putting a test in quarantine and releasing it, from the dashboard or the API."""

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field

from kernelgate_service.context import Service
from kernelgate_service.verdicts.flaky import quarantine
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api import flaky


class QuarantineRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    repository: str = Field(max_length=200)
    test: str = Field(min_length=1, max_length=2000)
    reason: str
    pool: str | None = Field(default=None, max_length=100)
    owner: str | None = Field(default=None, max_length=100)
    disabled: bool = False


def add(service: Service, viewer: Rights, asked: QuarantineRequest) -> flaky.QuarantineView:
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


def release(
    service: Service, viewer: Rights, repository: str, test: str, only: int | None = None
) -> None:
    """From each of its quarantines, or from the one with the id `only` if that still holds."""
    repository, by = _maintained(viewer, repository)
    try:
        with service.database.write() as session:
            held = flaky.visible_quarantines(session, viewer, repository)
            held = [each for each in held if only in (None, each.id)]
            if held or only is None:
                quarantine.release_by_hand(session, held, test, by)
    except quarantine.QuarantineError as refusal:
        raise HTTPException(404, str(refusal)) from None


def _maintained(viewer: Rights, repository: str) -> tuple[str, str]:
    repository = readable_repository(viewer, repository)
    if viewer.name is None or not viewer.can_write(repository):
        raise HTTPException(403, "Only people with write access may change a quarantine.")
    return repository, viewer.name
