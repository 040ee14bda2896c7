"""Recording flakes, and measuring how often a test has them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from kernelgate_service.core.database.signals import announce
from kernelgate_service.results.catalogs import names_of
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts.chance import at_least, interval
from kernelgate_service.verdicts.facts import Failure, Known
from kernelgate_service.verdicts.flaky.tables import Flake

TOPIC = "flaky"
RATE_RUNS = 500  # A rate is measured over at most this many of a job's latest runs.
_LATELY = 30
_MOST_RECORDED = 1000  # From one job.
_NAMES_A_QUERY = 500
_MOST_NUMBERS = 100
_RISE_WINDOW = 60
_RISE_IMPROBABLE = 0.01


class Outcome(StrEnum):
    PASSED = "p"
    FLAKED = "f"
    FAILED = "x"


@dataclass(frozen=True)
class Seen:
    name: str
    results: ResultSet  # Where it first failed.
    failure: Failure
    excused: bool
    seconds: float


def record(session: Session, job: Job, seen: Sequence[Seen]) -> None:
    """Replaces what an earlier verdict on the job left."""
    session.execute(delete(Flake).where(Flake.job_id == job.id))
    session.add_all(
        Flake(
            job_id=job.id,
            name=each.name,
            series_id=each.results.series_id,
            run_id=job.run_id,
            pr_number=job.run.pr_number,
            author=job.run.author,
            signature=each.failure.loose,
            failure=each.failure._replace(numbers=each.failure.numbers[:_MOST_NUMBERS]),
            excused=each.excused,
            first=each.results.first and each.results.job_id == job.id,
            seconds=each.seconds,
            at=each.results.at,
        )
        for each in seen[:_MOST_RECORDED]
    )
    if seen:
        announce(session, TOPIC)


def known_flakes(
    session: Session,
    run: Run,
    own_runs: Sequence[int],
    series_id: int,
    names: Collection[str],
    since: datetime,
) -> dict[str, Known]:
    """Leaves out whatever `run`'s own change could have caused, in any of `own_runs`."""
    query = select(
        Flake.name,
        Flake.job_id,
        Flake.first,
        Flake.signature,
        Flake.run_id,
        Flake.pr_number,
        Flake.failure,
    ).where(Flake.series_id == series_id, Flake.at >= since, Flake.run_id.not_in(own_runs))
    if len(names) <= _NAMES_A_QUERY:
        query = query.where(Flake.name.in_(list(names)))
    if run.pr_number is not None:
        unrelated = (Flake.pr_number != run.pr_number) & (
            Flake.excused | (Flake.author != run.author)
        )
        query = query.where(Flake.pr_number.is_(None) | unrelated)
    by_name = defaultdict(list)
    for flake in session.execute(query.order_by(Flake.at)):
        if flake.name in names:
            by_name[flake.name].append(flake)
    if not by_name:
        return {}
    runs = session.execute(
        select(ResultSet.job_id, ResultSet.run_id, ResultSet.catalog)
        .where(ResultSet.series_id == series_id, ResultSet.first, ResultSet.at >= since)
        .order_by(ResultSet.at.desc())
        .limit(RATE_RUNS)
    ).all()
    listed = {c: names_of(session, c).places(by_name) for c in {catalog for *_, catalog in runs}}
    known = {}
    for name, flakes in by_name.items():
        in_jobs = {flake.job_id for flake in flakes if flake.first}
        record = [each for each in runs if name in listed[each.catalog]]
        flaked = [each.job_id in in_jobs for each in record]
        risen = _since_it_rose(flaked)
        known[name] = Known(
            failures=[flake.failure or Failure("", flake.signature) for flake in flakes],
            # A test that has only lately become flaky is flakier than its long record says.
            rate=max(interval(sum(flaked), len(flaked))[1], sum(flaked[:_LATELY]) / _LATELY),
            sightings=len({flake.pr_number or -flake.run_id for flake in flakes}),
            run_id=flakes[-1].run_id,
            risen_in=record[risen - 1].run_id if risen else None,
        )
    return known


def _since_it_rose(flaked: Sequence[bool]) -> int:
    """How many of the latest runs, which come first, flake more than the earlier ones allow."""
    total, lately, chances = sum(flaked), 0, []
    for runs, flake in enumerate(flaked[:_RISE_WINDOW], 1):
        lately += flake
        if flake and lately > 1:
            before = interval(total - lately, len(flaked) - runs)[1]
            chances.append((at_least(lately, runs, before), runs))
    chance, runs = min(chances, default=(1, 0))
    return runs if chance < _RISE_IMPROBABLE else 0
