"""One test's recent results, in order and by device."""

from collections import defaultdict
from collections.abc import Iterable

from pydantic import BaseModel
from sqlalchemy.orm import Session

from kernelgate_service.results import history
from kernelgate_service.results.cases import FAILING
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Page, sliced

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
    last_passed: list[history.Sighting]  # For each pool and variant where it now fails.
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
    seen = _visible(
        viewer, history.history(session, repository, name, pool or None, _HISTORY_PER_JOB)
    )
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
    latest = {(each.pool, each.variant): each.status for each in reversed(seen)}
    passes = (
        history.last_passed(session, repository, name, *place)
        for place, status in sorted(latest.items())
        if status in FAILING
    )
    return History(
        repository=repository,
        name=name,
        devices=devices,
        last_passed=_visible(viewer, filter(None, passes)),
        sightings=sightings,
    )


def _visible(viewer: Rights, sightings: Iterable[history.Sighting]) -> list[history.Sighting]:
    return [each for each in sightings if not each.private or viewer.can_manage(each.pool)]
