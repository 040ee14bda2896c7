"""The lists of flaky and quarantined tests, as one viewer may see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.tables import Series
from kernelgate_service.verdicts.chance import interval
from kernelgate_service.verdicts.flaky.issues import issue_number
from kernelgate_service.verdicts.flaky.tables import FlakyTest, Quarantine
from kernelgate_service.verdicts.flaky.tracking import Outcome
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Cursor, Limit, Page, Text


class QuarantineView(BaseModel):
    repository: str
    name: str
    pool: str | None
    disabled: bool
    broken: bool
    reason: str
    owner: str
    by: str
    since: datetime
    issue: int | None = None
    id: int


class FlakyView(BaseModel):
    repository: str
    job: str
    pool: str
    variant: str
    name: str
    flakes: int
    runs: int
    rate: float
    rate_low: float  # With `rate_high`, a 95% interval.
    rate_high: float
    first_seen: datetime | None
    last_seen: datetime | None
    device_hours: float
    outcomes: list[str]  # The latest, oldest first: passed, flaked or failed.
    quarantine: QuarantineView | None


@dataclass
class FlakyFilter:
    repository: Text = None
    pool: Text = None
    cursor: Cursor = None
    limit: Limit = 100


def list_flaky(session: Session, viewer: Rights, wanted: FlakyFilter) -> Page[FlakyView]:
    start, limit = wanted.cursor or 0, wanted.limit
    found = flaky_tests(session, viewer, _repository(viewer, wanted), wanted.pool, start, limit + 1)
    return Page(items=found[:limit], next=str(start + limit) if len(found) > limit else None)


def list_quarantines(session: Session, viewer: Rights, wanted: FlakyFilter) -> list[QuarantineView]:
    """All of them, since a repository holds only a few."""
    held = visible_quarantines(session, viewer, _repository(viewer, wanted))
    return [view_of(session, q) for q in held if not wanted.pool or q.pool in (None, wanted.pool)]


def _repository(viewer: Rights, wanted: FlakyFilter) -> str | None:
    return readable_repository(viewer, wanted.repository) if wanted.repository else None


def visible_quarantines(
    session: Session, viewer: Rights, repository: str | None = None
) -> Sequence[Quarantine]:
    query = select(Quarantine).filter_by(released_at=None).order_by(Quarantine.id)
    return [
        held
        for held in session.scalars(query)
        if repository in (None, held.repository)
        and viewer.can_read(held.repository)
        and (not held.private or viewer.can_manage(held.pool or "") or held.by == viewer.name)
    ]


def view_of(session: Session, held: Quarantine) -> QuarantineView:
    view = QuarantineView.model_validate(held, from_attributes=True)
    view.issue = issue_number(session, held)
    return view


def flaky_tests(
    session: Session,
    viewer: Rights,
    repository: str | None = None,
    pool: str | None = None,
    offset: int = 0,
    limit: int = 100,
) -> list[FlakyView]:
    """The costliest first."""
    query = select(FlakyTest, Series).join(Series, Series.id == FlakyTest.series_id)
    if not viewer.administrator:
        query = query.where(Series.repository.in_(viewer.repositories))
        query = query.where(Series.private.is_(False) | Series.pool.in_(viewer.pools))
    if repository:
        query = query.where(Series.repository == repository)
    if pool:
        query = query.where(Series.pool == pool)
    query = query.order_by(FlakyTest.seconds.desc(), FlakyTest.name, Series.id)
    held = {
        (q.repository, q.name, q.pool): q for q in visible_quarantines(session, viewer, repository)
    }
    views = []
    for test, series in session.execute(query.offset(offset).limit(limit)).all():
        key = (series.repository, test.name)
        quarantine = held.get((*key, series.pool)) or held.get((*key, None))
        low, high = interval(test.flakes, test.runs)
        views.append(
            FlakyView(
                repository=series.repository,
                job=series.job,
                pool=series.pool,
                variant=series.variant,
                name=test.name,
                flakes=test.flakes,
                runs=test.runs,
                rate=test.flakes / max(test.runs, 1),
                rate_low=low,
                rate_high=high,
                first_seen=test.first_seen,
                last_seen=test.last_seen,
                device_hours=test.seconds / 3600,
                outcomes=[Outcome(letter).name.lower() for letter in test.outcomes],
                quarantine=view_of(session, quarantine) if quarantine else None,
            )
        )
    return views
