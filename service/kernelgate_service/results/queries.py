"""What one job's tests did. Callers decide who may see the job."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import FAILING, STATUSES, Detail, Group
from kernelgate_service.results.sheets import Sheet, details, sets_of
from kernelgate_service.results.tables import Finding, JobResults, Note, ResultSet
from kernelgate_service.runs.states import Verdict
from kernelgate_service.runs.tables import Job

_NO_GROUP = Group("", "", "", "")
_NAMES_A_QUERY = 5000


@dataclass(frozen=True)
class CaseDetail:
    """A test's latest status, with its first failure where it had one."""

    name: str
    status: str  # `absent` for a case that only the base has.
    verdict: str | None  # None where it never failed, or is still being judged.
    blocks: bool
    evidence: str
    evidence_run_id: int | None
    message: str
    output: str
    failure: str
    error_ulps: float | None
    samples: list[list[float]] | None  # [input, error in ulps, bound in ulps]
    notes: dict[str, str] | None
    reproduce: str | None
    failures: list[dict[str, Any]] | None  # Each kind, with its size and its wrong elements.
    relaxed: list[str] | None
    kernels: list[str] | None
    frame: str | None
    framework_defect: str | None
    op: str
    dtype: str
    kind: str
    variant: str
    family: str


@dataclass(frozen=True)
class Listed:
    name: str
    status: str
    verdict: str | None
    evidence: str | None


@dataclass(frozen=True)
class Page:
    total: int
    items: list[Listed]


def failures(session: Session, job: Job, limit: int = 50) -> list[CaseDetail]:
    """Those that block come first."""
    query = (
        select(Finding)
        .where(Finding.job_id == job.id)
        .order_by(Finding.blocks.desc(), Finding.verdict != Verdict.NEW, Finding.name)
        .limit(limit)
    )
    return _described(session, job, {finding.name: finding for finding in session.scalars(query)})


def case(session: Session, job: Job, name: str) -> CaseDetail | None:
    found = _described(session, job, {name: session.get(Finding, (job.id, name))})
    return found[0] if found else None


def failure_counts(session: Session, job: Job) -> dict[str, int]:
    """By verdict."""
    query = select(Finding.verdict, func.count()).where(Finding.job_id == job.id)
    return {
        verdict: n for verdict, n in session.execute(query.group_by(Finding.verdict)) if verdict
    }


def counts(session: Session, job_ids: Iterable[int]) -> dict[int, dict[str, int]]:
    """By job, then by status. Leaves out jobs with no results."""
    query = select(JobResults.job_id, JobResults.counts).where(JobResults.job_id.in_(list(job_ids)))
    return {job_id: found for job_id, found in session.execute(query)}  # noqa: C416


def notes_of(session: Session, job_ids: Collection[int]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {job_id: [] for job_id in job_ids}
    query = select(Note.job_id, Note.text).where(Note.job_id.in_(found)).order_by(Note.number)
    for job_id, text in session.execute(query):
        found[job_id].append(text)
    return found


def list_tests(
    session: Session,
    job: Job,
    *,
    statuses: Collection[str] = (),
    op: str | None = None,
    dtype: str | None = None,
    kind: str | None = None,
    search: str | None = None,
    offset: int = 0,
    limit: int = 100,
    results: ResultSet | None = None,
) -> Page:
    """Failing tests first, then by name. With `results`, that attempt's, without verdicts."""
    latest = results or session.get(JobResults, job.id)
    if latest is None:
        return Page(0, [])
    sheet = Sheet(session, latest)
    wanted = sheet.mask(statuses or STATUSES)
    if op or dtype or kind:
        wanted &= _in_groups(sheet, op, dtype, kind)
    if search:
        needle = search.lower()
        wanted &= np.array([needle in name.lower() for name in sheet.names.all()], bool)
    failing = sheet.mask(FAILING)
    order = np.concatenate([np.flatnonzero(wanted & failing), np.flatnonzero(wanted & ~failing)])
    places = order[offset : offset + limit].tolist()
    names = sheet.names.at(places)
    judged: dict[str, tuple[str | None, str | None]] = {}
    for start in range(0, 0 if results else len(names), _NAMES_A_QUERY):
        query = select(Finding.name, Finding.verdict, Finding.evidence).where(
            Finding.job_id == job.id, Finding.name.in_(names[start : start + _NAMES_A_QUERY])
        )
        judged |= {name: (verdict, why) for name, verdict, why in session.execute(query)}
    items = [
        Listed(name, STATUSES[sheet.codes[place]], *judged.get(name, (None, None)))
        for name, place in zip(names, places, strict=True)
    ]
    return Page(len(order), items)


def _in_groups(
    sheet: Sheet, op: str | None, dtype: str | None, kind: str | None
) -> NDArray[np.bool_]:
    groups, places = sheet.names.grouping
    fits = [
        g is not None and (op or g.op, dtype or g.dtype, kind or g.kind) == g[:3] for g in groups
    ]
    return np.array(fits, bool)[places]


def _described(session: Session, job: Job, findings: dict[str, Finding | None]) -> list[CaseDetail]:
    latest = session.get(JobResults, job.id) if findings else None
    if latest is None:
        return []
    sheet = Sheet(session, latest)
    places = sheet.names.places(findings)
    known: dict[str, Detail] = {}
    # An earlier run of the same change may be where it failed.
    sources = {finding.attempt_id for finding in findings.values() if finding}
    elsewhere = select(ResultSet).where(
        ResultSet.attempt_id.in_(sources), ResultSet.job_id != job.id
    )
    for results in (*reversed(sets_of(session, job.id)), *session.scalars(elsewhere)):
        here = [
            name
            for name, finding in findings.items()
            if name not in known and (not finding or finding.attempt_id == results.attempt_id)
        ]
        known |= details(session, results, here)
    described = []
    for name, finding in findings.items():
        place, detail = places.get(name), known.get(name, Detail())
        if place is None and finding is None:
            continue
        group = (None if place is None else sheet.names.group(place)) or _NO_GROUP
        described.append(
            CaseDetail(
                name=name,
                status="absent" if place is None else STATUSES[sheet.codes[place]],
                verdict=finding.verdict if finding else None,
                blocks=bool(finding and finding.blocks),
                evidence=finding.evidence if finding else "",
                evidence_run_id=finding.evidence_run_id if finding else None,
                message=detail.message,
                output=detail.output,
                failure=detail.failure,
                error_ulps=detail.error_ulps,
                samples=detail.samples,
                notes=detail.notes,
                reproduce=detail.reproduce,
                failures=detail.failures,
                relaxed=detail.relaxed,
                kernels=detail.kernels,
                frame=detail.frame,
                framework_defect=detail.framework_defect,
                **group._asdict(),
            )
        )
    return described
