"""Results across runs. Private jobs are marked, and callers decide who may see them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.catalogs import names_of
from kernelgate_service.results.sheets import Sheet
from kernelgate_service.results.tables import ResultSet, Series
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run

BRANCH_EVENTS = (Event.PUSH, Event.SCHEDULE)
_BATCH = 200
_SEARCHED = 2000  # Attempts of one series, newest first.


@dataclass(frozen=True)
class Sighting:
    run_id: int
    job_id: int
    attempt_id: int
    job: str
    pool: str
    variant: str
    device: str
    status: str
    at: datetime
    commit: str
    event: str
    branch: str
    pr_number: int | None
    private: bool


def history(
    session: Session, repository: str, name: str, pool: str | None = None, limit: int = 100
) -> list[Sighting]:
    """One test's results, newest first, up to `limit` for each job that runs it."""
    found = [
        sighting
        for series in _series(session, repository, pool)
        for sighting in islice(sightings(session, series, name), limit)
    ]
    return sorted(found, key=lambda sighting: sighting.attempt_id, reverse=True)


def last_passed(
    session: Session, repository: str, name: str, pool: str, variant: str = ""
) -> Sighting | None:
    """On a branch, or in a control run: a pull request's code says nothing of the repository's."""
    passes = (
        next((s for s in sightings(session, series, name) if _is_trunk_pass(s)), None)
        for series in _series(session, repository, pool)
        if series.variant == variant
    )
    return max(filter(None, passes), key=lambda sighting: sighting.attempt_id, default=None)


def _is_trunk_pass(sighting: Sighting) -> bool:
    return sighting.status == "passed" and sighting.event in (*BRANCH_EVENTS, Event.CONTROL)


def sightings(session: Session, series: Series, name: str) -> Iterator[Sighting]:
    """Newest first. Ends at the first batch of attempts in which the test never ran."""
    query = (
        select(ResultSet, Run.event, Run.branch, Run.pr_number)
        .join(Run, Run.id == ResultSet.run_id)
        .where(ResultSet.series_id == series.id, ResultSet.void.is_(False))
        .order_by(ResultSet.attempt_id.desc())
        .limit(_BATCH)
    )
    catalogs = (
        select(ResultSet.catalog)
        .where(ResultSet.series_id == series.id, ResultSet.void.is_(False))
        .order_by(ResultSet.attempt_id.desc())
        .limit(_BATCH)
    )
    for offset in range(0, _SEARCHED, _BATCH):
        recent = set(session.scalars(catalogs.offset(offset)))
        listing = {digest for digest in recent if names_of(session, digest).places([name])}
        if not listing:
            return
        for results, event, branch, pr_number in session.execute(query.offset(offset)).all():
            if results.catalog in listing:
                yield Sighting(
                    run_id=results.run_id,
                    job_id=results.job_id,
                    attempt_id=results.attempt_id,
                    job=series.job,
                    pool=series.pool,
                    variant=series.variant,
                    device=results.device,
                    status=Sheet(session, results).statuses([name])[name],
                    at=results.at,
                    commit=results.commit,
                    event=event,
                    branch=branch,
                    pr_number=pr_number,
                    private=series.private,
                )


def _series(session: Session, repository: str, pool: str | None) -> list[Series]:
    query = select(Series).where(Series.repository == repository)
    return list(session.scalars(query if pool is None else query.where(Series.pool == pool)))
