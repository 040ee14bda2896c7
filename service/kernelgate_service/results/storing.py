"""Packing an attempt's cases, which needs no lock, and storing them, which is then brief."""

import re
from collections import defaultdict
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.database.engine import writing
from kernelgate_service.results import calls, catalogs, kernels
from kernelgate_service.results.cases import (
    FAILING,
    CallsReport,
    Detail,
    KernelReport,
    Parsed,
    ReportFile,
)
from kernelgate_service.results.catalogs import PAGE, Listing, deflate, deflate_json
from kernelgate_service.results.sheets import CODES, Sheet, count_statuses, sets_of
from kernelgate_service.results.tables import DetailPage, JobResults, ResultSet, Series
from kernelgate_service.runs.tables import Attempt, Job

_DEFAULTS = [(each.name, each.default) for each in fields(Detail)]
# Other versions, such as the framework's, may be what the code under test has just built.
_PART_OF_THE_MACHINE = re.compile(r"driver|firmware|sdk|toolkit", re.IGNORECASE)


@dataclass(frozen=True)
class Packed:
    listing: Listing
    codes: NDArray[np.uint8]
    seconds: bytes | None
    detail_pages: dict[int, bytes]
    failing: int
    problems: list[str]
    files: dict[str, ReportFile]
    stopped: bool
    went_on: bool
    backend: str | None
    profile: str | None
    accuracy: bytes | None
    kernels: KernelReport | None
    calls: CallsReport | None


def pack(parsed: Parsed) -> Packed:
    names = sorted(parsed.cases)
    cases = [parsed.cases[name] for name in names]
    pages: defaultdict[int, dict[str, object]] = defaultdict(dict)
    failing = 0
    for place, (status, _, _, detail) in enumerate(cases):
        if detail:
            pages[place // PAGE][names[place]] = {
                key: value
                for key, default in _DEFAULTS
                if (value := getattr(detail, key)) != default
            }
        failing += status in FAILING or bool(detail and detail.retried)
    seconds = np.array([case.seconds for case in cases], "<f4")
    return Packed(
        listing=catalogs.listing(names, (case.group for case in cases)),
        codes=np.array([CODES[case.status] for case in cases], np.uint8),
        seconds=deflate(seconds.tobytes()) if seconds.any() else None,
        detail_pages={number: deflate_json(page) for number, page in pages.items()},
        failing=failing,
        problems=parsed.problems,
        files=parsed.files,
        stopped=parsed.stopped,
        went_on=parsed.went_on,
        backend=parsed.backend,
        profile=parsed.profile,
        accuracy=deflate_json(parsed.accuracy) if parsed.accuracy else None,
        kernels=parsed.kernels,
        calls=parsed.calls,
    )


def store(session: Session, attempt: Attempt, packed: Packed) -> ResultSet:
    job = attempt.job
    catalogs.save(session, packed.listing)
    latest = session.get(JobResults, job.id)
    earlier_kernels = latest.kernels if latest and packed.kernels else None
    earlier_calls = latest.calls if latest and packed.calls else None
    whole = attempt.is_whole or _ran_everything(session, attempt, packed)
    results = ResultSet(
        attempt_id=attempt.id,
        job_id=job.id,
        run_id=job.run_id,
        series_id=series_of(session, job),
        commit=job.run.commit or job.run.sha,
        device=attempt.device or "",
        environment=environment(attempt),
        at=attempt.finished_at or clock.now(),
        first=latest is None and attempt.is_whole,
        whole=whole,
        trimmed=attempt.only_tests is None and not whole,
        stopped=packed.stopped and not job.plan.ctest,
        went_on=packed.went_on,
        files=packed.files,
        invalidated=False,
        problems=packed.problems + _ignored_calls(job, packed),
        failing=packed.failing,
        catalog=packed.listing.digest,
        statuses=deflate(packed.codes.tobytes()),
        seconds=packed.seconds,
        accuracy=packed.accuracy,
    )
    session.add(results)
    digest, codes = packed.listing.digest, packed.codes
    if latest is None:
        latest = JobResults(job_id=job.id)
        session.add(latest)
    elif not (whole and latest.catalog == digest):
        with session.no_autoflush:
            digest, codes = _overlaid(session, latest, packed, whole)
    latest.backend = packed.backend or latest.backend
    latest.profile = packed.profile or latest.profile
    if packed.kernels:
        latest.kernels = kernels.joined([packed.kernels, earlier_kernels])
    if packed.calls:
        latest.calls = calls.joined([earlier_calls, packed.calls])
    latest.catalog, latest.statuses = digest, deflate(codes.tobytes())
    latest.counts = count_statuses(codes)
    session.flush()
    if packed.detail_pages:
        rows = [
            {"attempt_id": attempt.id, "number": number, "details": page}
            for number, page in packed.detail_pages.items()
        ]
        session.execute(insert(DetailPage), rows)
    return results


def _ignored_calls(job: Job, packed: Packed) -> list[str]:
    """An older worker drops the option, and runs the suite's own cases."""
    ignored = job.plan.conform and job.plan.conform.calls and packed.backend and not packed.calls
    return ["The worker ignored the job's calls; upgrade its kernelgate."] if ignored else []


def _ran_everything(session: Session, attempt: Attempt, packed: Packed) -> bool:
    """A runner may ignore its lists of tests, or the list may name them all."""
    listed = zip(packed.listing.names, packed.codes.tolist(), strict=True)
    ran = {name for name, code in listed if code != CODES["skipped"]}
    if attempt.only_tests is None:
        return bool(ran.intersection(attempt.without_tests or ()))
    earlier = next((s for s in reversed(sets_of(session, attempt.job_id)) if s.whole), None)
    if earlier is None or ((earlier.stopped or earlier.problems) and ran <= {*attempt.only_tests}):
        return False
    sheet = Sheet(session, earlier)
    before = np.flatnonzero(~sheet.mask(("skipped",))).tolist()
    if len(before) > len(ran) or not ran.issuperset(sheet.names.at(before)):
        return False
    # Where a failed step kept later ones from running, the earlier report was not the whole job's.
    step = session.get_one(Attempt, earlier.attempt_id).failed_step
    return not (step and step.not_run and ran <= {*attempt.only_tests})


def _overlaid(
    session: Session, latest: JobResults, packed: Packed, whole: bool
) -> tuple[str, NDArray[np.uint8]]:
    """A runner may list as skipped what it was not asked to run, and that replaces nothing."""
    old, new = Sheet(session, latest), packed.listing
    places = old.names.places(new.names)
    if len(places) == len(new.names):
        codes = old.codes.copy()
        counts = whole | (packed.codes != CODES["skipped"])
        codes[np.array([places[name] for name in new.names], int)[counts]] = packed.codes[counts]
        return latest.catalog, codes
    merged = {}
    for names, codes in (
        (old.names, old.codes),
        (catalogs.names_of(session, new.digest), packed.codes),
    ):
        for place, (name, code) in enumerate(zip(names.all(), codes.tolist(), strict=True)):
            if whole or code != CODES["skipped"] or name not in merged:
                merged[name] = (code, names.group(place))
    order = sorted(merged)
    union = catalogs.listing(order, (merged[name][1] for name in order))
    catalogs.save(session, union)
    return union.digest, np.array([merged[name][0] for name in order], np.uint8)


def environment(attempt: Attempt) -> str:
    versions = sorted((attempt.versions or {}).items())
    parts = [f"{key} {value}" for key, value in versions if _PART_OF_THE_MACHINE.search(key)]
    return ", ".join(filter(None, [attempt.device_model, *parts]))


def series_of(session: Session, job: Job) -> int:
    conform = job.plan.conform
    key = {
        "repository": job.run.repository,
        "job": job.plan.unsharded_name,
        "pool": job.pool,
        "variant": (conform and conform.variant) or "",
    }
    query = select(Series).filter_by(**key)
    series = session.scalar(query)
    if series is None:
        with writing(session):
            catalogs.insert_new(session, Series, **key, private=job.private)
        series = session.scalars(query).one()
    if job.private and not series.private:
        with writing(session):
            series.private = True
    return series.id
