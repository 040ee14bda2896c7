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

SUMMARIZED = 100  # Of each job's results, the latest that `devices` counts.
_STRIP = 20


class DeviceRecord(BaseModel):
    pool: str
    variant: str
    device: str
    job: str  # Without its shard.
    runs: int
    failures: int
    recent: list[history.Sighting]  # Newest first.


class History(BaseModel):
    repository: str
    name: str
    devices: list[DeviceRecord]
    summarized: int = SUMMARIZED  # `devices` counts this many of each job's latest results.
    last_passed: list[history.Sighting]  # For each job in which it now fails.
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
    needed = (cursor or 0) + limit + 1
    seen = listed = _visible(
        viewer, history.history(session, repository, name, pool or None, SUMMARIZED)
    )
    if needed > SUMMARIZED:
        listed = _visible(viewer, history.history(session, repository, name, pool or None, needed))
    by_device = defaultdict(list)
    for sighting in seen:
        job = history.configuration(sighting.job)  # Two chips in one row would look flaky.
        by_device[sighting.pool, sighting.variant, job, sighting.device].append(sighting)
    devices = [
        DeviceRecord(
            pool=pool,
            variant=variant,
            device=device,
            job=job,
            runs=len(sightings),
            failures=sum(each.status in FAILING for each in sightings),
            recent=sightings[:_STRIP],
        )
        for (pool, variant, job, device), sightings in sorted(by_device.items())
    ]
    items, following = sliced(listed, cursor, limit)
    sightings = Page(items=items, next=following)
    # Of two chips in one pool, either may be the one that fails.
    latest = {(s.pool, s.variant, history.configuration(s.job)): s.status for s in reversed(seen)}
    failing = {place for place, status in latest.items() if status in FAILING}
    passes = (history.last_passed(session, repository, name, *place) for place in sorted(failing))
    return History(
        repository=repository,
        name=name,
        devices=devices,
        last_passed=_visible(viewer, filter(None, passes)),
        sightings=sightings,
    )


def _visible(viewer: Rights, sightings: Iterable[history.Sighting]) -> list[history.Sighting]:
    return [each for each in sightings if not each.private or viewer.can_manage(each.pool)]
