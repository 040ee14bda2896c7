"""Putting a test in quarantine and releasing it. Call these in a write session."""

import difflib
import hashlib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.audit import record
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.settings import QuarantineSettings
from kernelgate_service.results.cases import clean_name
from kernelgate_service.results.catalogs import names_of
from kernelgate_service.results.tables import ResultSet, Series
from kernelgate_service.runs.tables import Job
from kernelgate_service.verdicts.flaky.tables import Quarantine
from kernelgate_service.verdicts.flaky.tracking import TOPIC

MAX_REASON = 1000
_SETS_SEARCHED = 50  # Of each series, for a name.
_NAMES_COMPARED = 5000


class QuarantineError(Exception):
    """Written for the person who asked."""


def active(session: Session, repository: str) -> Sequence[Quarantine]:
    query = select(Quarantine).filter_by(repository=repository, released_at=None)
    return session.scalars(query.order_by(Quarantine.id)).all()


def quarantined_tests(session: Session, job: Job) -> set[str]:
    return {each.name for each in _applying(session, job)}


def disabled_tests(session: Session, job: Job) -> set[str]:
    return {each.name for each in _applying(session, job) if each.disabled}


def _applying(session: Session, job: Job) -> Iterator[Quarantine]:
    return (
        each
        for each in active(session, job.run.repository)
        if each.pool in (None, job.pool) and (job.private or not each.private)
    )


def add(session: Session, settings: QuarantineSettings, wanted: Quarantine) -> Quarantine:
    """Stores `wanted`, or brings the test's present quarantine into line with it."""
    held = active(session, wanted.repository)
    same = next((q for q in held if (q.name, q.pool) == (wanted.name, wanted.pool)), None)
    if same:
        same.disabled, same.reason, same.by = wanted.disabled, wanted.reason, wanted.by
        same.owner = wanted.owner
    elif len(held) >= settings.limit:
        raise QuarantineError(
            f"{wanted.repository} has {len(held)} tests in quarantine, which is its limit. "
            "Fix and release one first."
        )
    else:
        wanted.since = clock.now()
        session.add(wanted)
    action = "disable" if wanted.disabled else "quarantine"
    record(session, wanted.by, action, f"{wanted.repository}: {wanted.name}", wanted.reason)
    session.flush()
    announce(session, TOPIC)
    return same or wanted


def add_by_hand(
    session: Session,
    settings: QuarantineSettings,
    repository: str,
    test: str,
    *,
    reason: str,
    by: str,
    pool: str | None = None,
    owner: str | None = None,
    disabled: bool = False,
    private_pools: Sequence[str] | None = (),
) -> Quarantine:
    """`private_pools` are those whose private jobs `by` may see; None is all."""
    if not reason.strip():
        raise QuarantineError("Say why: a quarantine needs a reason.")
    if len(reason) > MAX_REASON:
        raise QuarantineError(f"The reason is longer than {MAX_REASON:,} characters.")
    visible = [
        series
        for series in session.scalars(select(Series).filter_by(repository=repository))
        if pool in (None, series.pool)
        and (not series.private or private_pools is None or series.pool in private_pools)
    ]
    name, running = _find(session, visible, test)
    wanted = Quarantine(
        repository=repository,
        name=name,
        pool=pool,
        private=all(series.private for series in running),
        disabled=disabled,
        reason=reason.strip(),
        owner=owner or configured_owner(settings, name, pool) or by,
        by=by,
        cause=hashlib.sha256(name.encode()).hexdigest()[:16],
    )
    return add(session, settings, wanted)


def configured_owner(settings: QuarantineSettings, name: str, pool: str | None) -> str | None:
    by_pattern = (owner for pattern, owner in settings.owners.items() if fnmatchcase(name, pattern))
    return next(by_pattern, None) or settings.owners.get(pool or "")


def release(session: Session, quarantine: Quarantine, by: str, why: str = "") -> None:
    quarantine.released_at, quarantine.released_by = clock.now(), by
    record(session, by, "unquarantine", f"{quarantine.repository}: {quarantine.name}", why)
    announce(session, TOPIC)


def release_by_hand(session: Session, candidates: Sequence[Quarantine], test: str, by: str) -> str:
    """Releases `test` from those of `candidates` that hold it, and returns its full name."""
    name = _one_of(sorted({each.name for each in candidates}), test, "is in quarantine")
    for each in candidates:
        if each.name == name:
            release(session, each, by)
    return name


def _find(session: Session, visible: Sequence[Series], test: str) -> tuple[str, list[Series]]:
    names: dict[str, list[Series]] = {}
    for series in visible:
        latest = select(ResultSet.catalog).filter_by(series_id=series.id, first=True)
        catalogs = set(session.scalars(latest.order_by(ResultSet.at.desc()).limit(_SETS_SEARCHED)))
        for name in {name for each in catalogs for name in names_of(session, each).all()}:
            names.setdefault(name, []).append(series)
    name = _one_of(sorted(names), test, "has run lately")
    return name, names[name]


def _one_of(names: Sequence[str], test: str, what: str) -> str:
    """By its full name, by pytest's node id, or by an ending that only one name has."""
    test = clean_name(test.strip())
    path, found, rest = test.partition(".py::")
    spelt = test
    if found:
        address, bracket, parameters = rest.partition("[")
        *classes, function = address.split("::")
        spelt = f"{'.'.join([*path.split('/'), *classes])}::{function}{bracket}{parameters}"
    if exact := next((each for each in (test, spelt) if each in names), None):
        return exact
    fits = [
        name
        for name in names
        if name.endswith((f"::{spelt}", f".{spelt}")) or name.replace("::", ".") == spelt
    ]
    if len(fits) == 1:
        return fits[0]
    if fits:
        raise QuarantineError(
            f"{test} could be any of {len(fits)} tests, such as {fits[0]} or {fits[1]}."
        )
    endings = {name.rpartition("::")[2]: name for name in names[:_NAMES_COMPARED]}
    nearest = difflib.get_close_matches(test.rpartition("::")[2], endings, n=1)
    hint = f" Did you mean {endings[nearest[0]]}?" if nearest else ""
    raise QuarantineError(f"No test named {test} {what}.{hint}")
