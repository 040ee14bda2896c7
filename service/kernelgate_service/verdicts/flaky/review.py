"""Bringing flaky tests' totals up to date, and applying the quarantine policy to them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.settings import QuarantineSettings, VerdictSettings
from kernelgate_service.results.cases import FAILING, PASSING, STATUSES
from kernelgate_service.results.catalogs import names_of
from kernelgate_service.results.sheets import Sheet
from kernelgate_service.results.tables import ResultSet, Series
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run
from kernelgate_service.verdicts.flaky import issues, policy, quarantine
from kernelgate_service.verdicts.flaky.policy import Observed
from kernelgate_service.verdicts.flaky.tables import Flake, FlakyTest, Quarantine
from kernelgate_service.verdicts.flaky.tracking import RATE_RUNS, Outcome

AUTOMATIC = "kernelgate"
_STRIP = 60


@dataclass(frozen=True)
class _Tracked:
    series: Series
    totals: FlakyTest
    record: list[Observed]  # Oldest first.
    cause: str


class Reviewer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._reviewed: dict[str, object] = {}  # See `_states`.

    def review_and_report(self) -> None:
        with self._service.database.read() as session:
            states = _states(session)
        for repository, state in states.items():
            if self._reviewed.get(repository) != state:
                review(self._service.database, self._service.settings.verdicts, repository)
                self._reviewed[repository] = state
        issues.report(self._service)


def review(database: Database, settings: VerdictSettings, repository: str) -> None:
    since = clock.now() - timedelta(days=settings.known_days)
    with database.read() as session:
        held = {each.name for each in quarantine.active(session, repository)}
        every = session.scalars(select(Series).filter_by(repository=repository)).all()
        tracked = [each for series in every for each in _track(session, series, held, since)]
    with database.write() as session:
        session.execute(delete(FlakyTest).where(FlakyTest.series_id.in_(s.id for s in every)))
        session.add_all(each.totals for each in tracked)
        _review_held(session, repository, tracked, settings.quarantine)
        if settings.quarantine.automatic:
            _admit(session, repository, tracked, settings.quarantine)


def _states(session: Session) -> dict[str, object]:
    """By repository, something that changes whenever a review could come out differently."""
    newest = select(func.max(ResultSet.at)).where(ResultSet.series_id == Series.id, ResultSet.first)
    flakes = select(func.count()).where(Flake.series_id == Series.id)
    common = [*session.execute(select(func.count(), func.count(Quarantine.released_at))).one()]
    states: defaultdict[str, list[object]] = defaultdict(lambda: [clock.now().date(), *common])
    query = select(Series.repository, newest.scalar_subquery(), flakes.scalar_subquery())
    for repository, *state in session.execute(query.order_by(Series.id)):
        states[repository].append(state)
    return dict(states)


def _track(
    session: Session, series: Series, held: Collection[str], since: datetime
) -> list[_Tracked]:
    mine = Flake.series_id == series.id
    totals = select(Flake.name, func.min(Flake.at), func.max(Flake.at), func.sum(Flake.seconds))
    seen = {
        name: (first, last, seconds)
        for name, first, last, seconds in session.execute(totals.where(mine).group_by(Flake.name))
        if last >= since or name in held
    }
    records = _records(session, series, {*seen, *held}) if seen or held else {}
    lately = select(Flake.name, Flake.signature).where(mine, Flake.at >= since).order_by(Flake.at)
    signatures = dict(session.execute(lately).all())
    tracked = []
    for name, (record, op) in records.items():
        first, last, seconds = seen.get(name, (None, None, 0))
        counted = [each for each in record if each.at >= since]
        row = FlakyTest(
            series_id=series.id,
            name=name,
            flakes=sum(each.outcome == Outcome.FLAKED for each in counted),
            runs=len(counted),
            outcomes="".join(each.outcome for each in record[-_STRIP:]),
            first_seen=first,
            last_seen=last,
            seconds=seconds,
        )
        # A conformance signature says little more than "a wrong value", so the op joins it.
        cause = f"{series.pool}/{op}/{signatures.get(name, '')}"
        tracked.append(_Tracked(series, row, record, cause))
    return tracked


def _records(
    session: Session, series: Series, names: Collection[str]
) -> dict[str, tuple[list[Observed], str]]:
    """Of those of `names` that the series runs, each with its op if it has one."""
    rows = session.execute(
        select(ResultSet, Run.pr_number)
        .join(Run, Run.id == ResultSet.run_id)
        .where(ResultSet.series_id == series.id, ResultSet.first, ResultSet.invalidated.is_(False))
        .where(Run.event != Event.MANUAL)
        .order_by(ResultSet.at.desc())
        .limit(RATE_RUNS)
    ).all()
    if not rows:
        return {}
    flakes = select(Flake.job_id, Flake.name).where(Flake.series_id == series.id, Flake.first)
    flaked = {
        (job, name) for job, name in session.execute(flakes.where(Flake.at >= rows[-1][0].at))
    }
    places = {c: names_of(session, c).places(names) for c in {row[0].catalog for row in rows}}
    records: dict[str, tuple[list[Observed], str]] = {}
    for results, pr_number in reversed(rows):
        sheet = Sheet(session, results)
        change = f"#{pr_number}" if pr_number else str(results.run_id)
        for name, place in places[results.catalog].items():
            if name not in records:
                group = sheet.names.group(place)
                records[name] = ([], group.op if group else "")
            status = STATUSES[sheet.codes[place]]
            if (results.job_id, name) in flaked:
                records[name][0].append(Observed(Outcome.FLAKED, change, results.at))
            elif status in FAILING or status in PASSING:
                outcome = Outcome.FAILED if status in FAILING else Outcome.PASSED
                records[name][0].append(Observed(outcome, change, results.at))
    return records


def _covers(held: Quarantine, tracked: _Tracked) -> bool:
    return held.name == tracked.totals.name and held.pool in (None, tracked.series.pool)


def _review_held(
    session: Session, repository: str, tracked: Sequence[_Tracked], settings: QuarantineSettings
) -> None:
    for held in quarantine.active(session, repository):
        records = [each.record for each in tracked if _covers(held, each)]
        held.broken = any(policy.is_broken(record, settings) for record in records)
        inside = [[each for each in record if each.at > held.since] for record in records]
        clean = any(policy.is_clean(record, settings) for record in inside) and all(
            policy.all_passed(record[-settings.release_after :]) for record in inside
        )
        if clean and not held.disabled:
            why = f"It passed {settings.release_after} runs in a row."
            quarantine.release(session, held, AUTOMATIC, why)


def _admit(
    session: Session, repository: str, tracked: Sequence[_Tracked], settings: QuarantineSettings
) -> None:
    past = list(session.scalars(select(Quarantine).filter_by(repository=repository)))
    for each in sorted(tracked, key=lambda each: (-each.totals.seconds, each.totals.name)):
        releases = [held.released_at for held in past if _covers(held, each)]
        if None in releases:
            continue
        # What it did before its last release has been dealt with.
        start = max(filter(None, releases), default=None)
        record = each.record[len(each.record) - each.totals.runs :]
        record = [seen for seen in record if start is None or seen.at > start]
        if reason := policy.reason_to_quarantine(record, settings):
            name, pool = each.totals.name, each.series.pool
            wanted = Quarantine(
                repository=repository,
                name=name,
                pool=pool,
                private=each.series.private,
                disabled=False,
                reason=reason,
                owner=quarantine.configured_owner(settings, name, pool) or repository.split("/")[0],
                by=AUTOMATIC,
                cause=each.cause,
            )
            with suppress(quarantine.QuarantineError):
                past.append(quarantine.add(session, settings, wanted))
