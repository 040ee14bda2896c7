"""One test's recent results, in order and by device."""

from collections import defaultdict

from pydantic import BaseModel
from sqlalchemy.orm import Session

from kernelgate_service.access.lookup import readable_repository
from kernelgate_service.access.rights import Rights
from kernelgate_service.api.paging import Page, sliced
from kernelgate_service.results import history
from kernelgate_service.results.cases import FAILING

_HISTORY_PER_JOB = 40
_STRIP = 20


class DeviceRecord(BaseModel):
    pool: str
    variant: str
    device: str
    runs: int
    failures: int
    recent: list[history.Sighting]  # Newest first.


class History(BaseModel):
    repository: str
    name: str
    devices: list[DeviceRecord]
    sightings: Page[history.Sighting]


def get_history(
    session: Session,
    viewer: Rights,
    repository: str,
    name: str,
    pool: str | None,
    cursor: int | None,
    limit: int,
) -> History:
    repository = readable_repository(viewer, repository)
    seen = [
        sighting
        for sighting in history.history(session, repository, name, pool or None, _HISTORY_PER_JOB)
        if not sighting.private or viewer.can_manage(sighting.pool)
    ]
    by_device = defaultdict(list)
    for sighting in seen:
        by_device[sighting.pool, sighting.variant, sighting.device].append(sighting)
    devices = [
        DeviceRecord(
            pool=pool,
            variant=variant,
            device=device,
            runs=len(sightings),
            failures=sum(each.status in FAILING for each in sightings),
            recent=sightings[:_STRIP],
        )
        for (pool, variant, device), sightings in sorted(by_device.items())
    ]
    items, following = sliced(seen, cursor, limit)
    sightings = Page(items=items, next=following)
    return History(repository=repository, name=name, devices=devices, sightings=sightings)
