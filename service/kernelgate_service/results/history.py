"""Results across runs. Private jobs are marked, and callers decide who may see them."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count, islice

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import STATUSES
from kernelgate_service.results.catalogs import names_of
from kernelgate_service.results.tables import ResultSet, Series
from kernelgate_service.runs.states import BRANCH_EVENTS, Event
from kernelgate_service.runs.tables import Job, Run

_BATCH = 200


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


def configuration(job: str) -> str:
    """What the names of a job's shards have in common."""
    return re.sub(r" \(\d+/\d+\)$|, \d+/\d+(?=\)$)", "", job)


def last_passed(
    session: Session, repository: str, name: str, pool: str, variant: str = "", job: str = ""
) -> Sighting | None:
    """On a branch, or in a baseline run: a pull request's code says nothing of the repository's."""

    def latest(series: Series) -> Sighting | None:
        seen = sightings(session, series, name, Run.event.in_((*BRANCH_EVENTS, Event.BASELINE)))
        return next((each for each in islice(seen, _BATCH) if each.status == "passed"), None)

    alike = (s for s in _series(session, repository, pool) if s.variant == variant)
    passes = map(latest, (s for s in alike if not job or configuration(s.job) == job))
    return max(filter(None, passes), key=lambda sighting: sighting.attempt_id, default=None)


def sightings(
    session: Session, series: Series, name: str, *only: ColumnElement[bool]
) -> Iterator[Sighting]:
    """Newest first. Ends at the first batch of attempts in which the test never ran."""
    query = (
        select(ResultSet.run_id, ResultSet.job_id, ResultSet.attempt_id, ResultSet.device)
        .add_columns(ResultSet.at, ResultSet.commit, Run.event, Run.branch, Run.pr_number)
        .add_columns(ResultSet.catalog, ResultSet.statuses, Job.name.label("job"))
        .join(Job, Job.id == ResultSet.job_id)
        .join(Run, Run.id == ResultSet.run_id)
        .where(ResultSet.series_id == series.id, ResultSet.invalidated.is_(False), *only)
        .order_by(ResultSet.attempt_id.desc())
        .limit(_BATCH)
    )
    catalogs = query.with_only_columns(ResultSet.catalog)
    own = {key: getattr(series, key) for key in ("pool", "variant", "private")}
    unpacked = lru_cache(4)(zlib.decompress)  # One attempt often ends exactly as the last did.
    for offset in count(0, _BATCH):
        recent = session.scalars(catalogs.offset(offset)).all()
        places = {each: names_of(session, each).places([name]).get(name) for each in set(recent)}
        if all(place is None for place in places.values()):
            return
        for row in session.execute(query.offset(offset)).mappings().all():
            found = dict(row)
            place, statuses = places.get(found.pop("catalog")), found.pop("statuses")
            if place is not None:
                yield Sighting(**found, **own, status=STATUSES[unpacked(statuses)[place]])
        if len(recent) < _BATCH:
            return


def _series(session: Session, repository: str, pool: str | None) -> list[Series]:
    query = select(Series).where(Series.repository == repository)
    return list(session.scalars(query if pool is None else query.where(Series.pool == pool)))
