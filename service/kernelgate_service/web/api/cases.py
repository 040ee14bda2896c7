"""The tests of a run or job, and one case in full."""

from dataclasses import dataclass
from itertools import product

from fastapi import HTTPException
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core.settings import Settings
from kernelgate_service.results import attempt_results, calls, causes, kernels, queries
from kernelgate_service.results.calls import ModelCalls
from kernelgate_service.results.cases import FAILING, STATUSES
from kernelgate_service.results.causes import Cause
from kernelgate_service.results.kernels import KernelCoverage
from kernelgate_service.results.sheets import Sheet, count_statuses
from kernelgate_service.results.tables import Finding, JobResults, ResultSet
from kernelgate_service.runs.states import Verdict
from kernelgate_service.runs.tables import Job
from kernelgate_service.web.access.lookup import readable_job, readable_run, require_details
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api import scores
from kernelgate_service.web.api.paging import Cursor, Limit, Number, Page, Text
from kernelgate_service.web.api.runs import JobState, RunHeading

_JOBS_DESCRIBED = 5


class JobTests(BaseModel):
    job_id: int
    job: str
    unsharded: str  # Its name without its shard.
    conformance: bool
    attempt_id: int | None = None  # Set where these are one attempt's, and not the latest of all.
    counts: dict[str, int]  # By status.
    failing: int = 0  # Of an attempt's tests, which have no verdicts.
    verdicts: dict[str, int] = {}
    notes: list[str] = []
    failures: list[queries.CaseDetail] = []  # The first few; those that block come first.
    causes: list[Cause] = []  # The same for its causes, each of which may be many failures.
    kernels: KernelCoverage | None = None  # Over all its shards.
    calls: ModelCalls | None = None  # The same, for a job with `calls`.


@dataclass(frozen=True)
class ListedTest(queries.Listed):
    job_id: int


class TestList(Page[ListedTest]):
    total: int
    unsharded: str  # The job's name without its shard.
    run: RunHeading
    job: JobState


class OtherResult(BaseModel):
    vendor: str
    backend: str
    variant: str
    job: str
    branch: str
    run_id: int
    job_id: int
    status: str


class CaseView(BaseModel):
    run: RunHeading
    job: JobState
    case: queries.CaseDetail
    others: list[OtherResult]
    attempt_id: int | None = None  # Set where it is as that attempt reported it.


@dataclass
class TestFilter:
    status: Text = None  # One, or several with commas between them.
    op: Text = None
    dtype: Text = None
    kind: Text = None
    q: Text = None
    attempt: Number = None  # Only what this attempt reported.
    all_shards: bool = False
    cursor: Cursor = None
    limit: Limit = 100


def of_run(session: Session, viewer: Rights, run_id: int) -> list[JobTests]:
    """Jobs with new failures first. Only the first few jobs have their failures described."""
    jobs = [j for j in readable_run(session, viewer, run_id).jobs if viewer.can_see_details(j)]
    jobs.sort(key=lambda job: (job.verdict != Verdict.NEW, job.excused, job.verdict is None))
    return _described(session, jobs, 3)


def of_job(session: Session, viewer: Rights, job_id: int) -> JobTests | None:
    job = require_details(viewer, readable_job(session, viewer, job_id))
    return next(iter(_described(session, [job], 5)), None)


def of_attempt(session: Session, viewer: Rights, job_id: int, attempt_id: int) -> JobTests | None:
    job = require_details(viewer, readable_job(session, viewer, job_id))
    if (results := _reported(session, job, attempt_id)) is None:
        return None
    return JobTests(
        job_id=job.id,
        job=job.name,
        unsharded=job.plan.unsharded_name,
        conformance="conform" in job.spec,
        attempt_id=attempt_id,
        counts=count_statuses(Sheet(session, results).codes),
        failing=int(Sheet(session, results).mask(FAILING).sum()),
        notes=results.problems,
        causes=causes.of_job(session, job, 10, results),
    )


def _reported(session: Session, job: Job, attempt_id: int) -> ResultSet | None:
    if all(attempt.id != attempt_id for attempt in job.attempts):
        raise HTTPException(404, "The job has no such attempt.")
    return session.get(ResultSet, attempt_id)


def _described(session: Session, jobs: list[Job], limit: int) -> list[JobTests]:
    ids = [job.id for job in jobs]
    counts, notes = queries.counts(session, ids), queries.notes_of(session, ids)
    has_findings = select(Finding.job_id).where(Finding.job_id == Job.id).exists()
    failed = set(session.scalars(select(Job.id).where(Job.id.in_(ids), has_findings)))
    found, room = [], _JOBS_DESCRIBED
    unsharded = {job.plan.unsharded_name: job for job in jobs if "conform" in job.spec}
    covered = {name: kernels.of_job(session, job) for name, job in unsharded.items()}
    models = {name: calls.of_job(session, job) for name, job in unsharded.items()}
    for job in jobs:
        tests = JobTests(
            job_id=job.id,
            job=job.name,
            unsharded=job.plan.unsharded_name,
            conformance="conform" in job.spec,
            counts=counts.get(job.id, {}),
            notes=notes[job.id],
        )
        if tests.conformance:
            tests.kernels = covered[job.plan.unsharded_name]
            tests.calls = models[job.plan.unsharded_name]
        if job.id in failed:
            tests.verdicts = queries.failure_counts(session, job)
            if room > 0:
                tests.failures = queries.failures(session, job, limit)
                tests.causes = causes.of_job(session, job, 2 * limit)
            room -= 1
        if tests.counts or tests.notes:
            found.append(tests)
    return found


def list_tests(session: Session, viewer: Rights, job_id: int, wanted: TestFilter) -> TestList:
    job = require_details(viewer, readable_job(session, viewer, job_id))
    results = None if wanted.attempt is None else _reported(session, job, wanted.attempt)
    jobs = job.shards() if wanted.all_shards else [job]
    if wanted.attempt is not None:
        jobs = [job] if results else []
    asked = set(wanted.status.split(",") if wanted.status else STATUSES)
    # Every shard's failures come before any shard's other tests.
    groups = [asked & FAILING, asked - FAILING] if len(jobs) > 1 else [asked]
    start, total = wanted.cursor or 0, 0
    items: list[ListedTest] = []
    for statuses, shard in product(filter(None, groups), filter(viewer.can_see_details, jobs)):
        page = queries.list_tests(
            session,
            shard,
            statuses=statuses,
            op=wanted.op,
            dtype=wanted.dtype,
            kind=wanted.kind,
            search=wanted.q,
            offset=max(0, start - total),
            limit=wanted.limit - len(items),
            results=results,
        )
        total += page.total
        items += [ListedTest(**vars(test), job_id=shard.id) for test in page.items]
    end = start + wanted.limit
    return TestList(
        items=items,
        next=str(end) if end < total else None,
        total=total,
        unsharded=job.plan.unsharded_name,
        run=RunHeading.model_validate(job.run),
        job=JobState.model_validate(job),
    )


def get_case(
    session: Session,
    settings: Settings,
    viewer: Rights,
    job_id: int,
    name: str,
    attempt_id: int | None = None,
) -> CaseView:
    job = require_details(viewer, readable_job(session, viewer, job_id))
    if attempt_id is not None and [each.id for each in job.attempts] == [attempt_id]:
        attempt_id = None  # Its only one, so the verdict is of it too.
    if attempt_id is None:
        case = queries.case(session, job, name)
    else:
        results = _reported(session, job, attempt_id)
        found = attempt_results.described(session, results, [name]) if results else []
        case = found[0] if found else None
    if case is None:
        raise HTTPException(404, "The job has no test of that name.")
    return CaseView(
        run=RunHeading.model_validate(job.run),
        job=JobState.model_validate(job),
        case=case,
        others=_other_results(session, settings, viewer, job, name) if case.op else [],
        attempt_id=attempt_id,
    )


def _other_results(
    session: Session, settings: Settings, viewer: Rights, job: Job, name: str
) -> list[OtherResult]:
    """Those of the same run, then each vendor's latest on a default branch."""
    found = {}
    for source in (scores.Source(run=job.run_id), scores.Source()):
        for target in scores.targets(session, settings, viewer, source):
            key, latest = (target.repository, target.job), target.scores[0]
            for other in latest.job_ids if key not in found else ():
                sheet = Sheet(session, session.get_one(JobResults, other))
                if other != job.id and (status := sheet.statuses([name]).get(name)):
                    found[key] = OtherResult(
                        **target.model_dump(
                            include={"vendor", "backend", "variant", "job", "branch"}
                        ),
                        run_id=latest.run_id,
                        job_id=other,
                        status=status,
                    )
    return list(found.values())
