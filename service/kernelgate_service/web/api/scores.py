"""Each vendor's conformance score, now and over time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core.settings import Settings
from kernelgate_service.results.completeness import complete_jobs
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.planned import without_shard
from kernelgate_service.runs.states import BRANCH_EVENTS, Event, State
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.web.access.lookup import filtered_repositories, readable_run
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Number, Text

_RUNS = 30
_RUNS_SEARCHED = 500
_COMPLETE = (State.PASSED, State.FAILED, State.ERRORED)


@dataclass
class Source:
    """Whose results to show. By default, every repository's default branch."""

    repository: Text = None
    branch: Text = None
    run: Number = None


class Score(BaseModel):
    """One run's results, over all its shards."""

    run_id: int
    sha: str
    at: datetime
    profile: str
    job_ids: list[int] = []
    counts: dict[str, int] = {}
    score: float | None = None  # None unless every shard's report is complete.
    shards: int = 0
    complete_shards: int = 0

    @property
    def complete(self) -> bool:
        return self.complete_shards == self.shards


class Target(BaseModel):
    """A column of the matrix: one job of a pipeline, with all its shards."""

    repository: str
    branch: str
    vendor: str
    backend: str
    variant: str
    job: str  # Without its shard.
    # Newest first. An incomplete run is here only where there is no complete one.
    scores: list[Score]
    incomplete: Score | None = None  # The newest run, if it is.


def conforming(counts: Mapping[str, int]) -> int:
    return counts.get("passed", 0) + counts.get("xpassed", 0)


def applicable(counts: Mapping[str, int]) -> int:
    return sum(counts.values()) - counts.get("skipped", 0)


def score(counts: Mapping[str, int]) -> float | None:
    """An expected failure, a fallback and a missing kernel all count against it."""
    return conforming(counts) / total if (total := applicable(counts)) else None


def targets(session: Session, settings: Settings, viewer: Rights, source: Source) -> list[Target]:
    if source.run is not None:
        run_ids = [readable_run(session, viewer, source.run).id]
    else:
        run_ids = [
            run_id
            for repository in filtered_repositories(viewer, source.repository)
            for run_id in _recent_runs(session, repository, source.branch)
        ]
    rows = _conformance_jobs(session, viewer, run_ids)
    complete = complete_jobs(session, {row.job_id: row.state for row in rows if row.backend})
    runs: dict[tuple[str, ...], dict[int, list[Any]]] = {}
    for row in rows:
        name, vendor = without_shard(row.name, row.shard), settings.access.vendor_of(row.pool)
        column = vendor, row.asked_backend, row.variant or "", row.repository, name
        runs.setdefault(column, {}).setdefault(row.run_id, []).append(row)
    newest = {(row.repository, row.event): row.run_id for row in reversed(rows)}
    found = []
    for key in sorted(runs, key=lambda key: [part.lower() for part in key]):
        latest = next(iter(runs[key].values()))[0]
        if (
            latest.event in BRANCH_EVENTS
            and latest.run_id < newest[latest.repository, latest.event]
        ):
            continue  # It has left the pipeline. A job that is only filtered out still has a row.
        if target := _target(key, [*runs[key].values()], complete):
            found.append(target)
    return found


def _conformance_jobs(session: Session, viewer: Rights, run_ids: Sequence[int]) -> Sequence[Any]:
    """With results or without, newest run first."""
    backend, variant, shard = (
        Job.spec[("conform", key)].as_string() for key in ("backend", "variant", "shard")
    )
    query = (
        select(Run.id.label("run_id"), Run.repository, Run.branch, Run.event, Run.sha)
        .add_columns(Run.created_at, Job.id.label("job_id"), Job.name, Job.pool, Job.state)
        .add_columns(backend.label("asked_backend"), variant.label("variant"), shard.label("shard"))
        .add_columns(JobResults.backend, JobResults.profile, JobResults.counts)
        .select_from(Run)
        .join(Job)
        .outerjoin(JobResults)
        .where(Run.id.in_(run_ids), backend.is_not(None), viewer.visible_details)
        .order_by(Run.id.desc(), Job.id)
    )
    return session.execute(query).all()


def _target(
    key: tuple[str, ...], runs: Sequence[Sequence[Any]], complete: set[int]
) -> Target | None:
    """`runs` holds each run's shards."""
    scores, first = [], None
    for shards in runs:
        if reported := [shard for shard in shards if shard.backend]:
            one, first = reported[0], first or reported[0]
            counts = sum((Counter(shard.counts) for shard in reported), Counter[str]())
            whole = sum(shard.job_id in complete for shard in shards)
            found = Score(
                run_id=one.run_id, sha=one.sha, at=one.created_at, profile=one.profile or ""
            )
            found.job_ids, found.counts = [shard.job_id for shard in reported], dict(counts)
            found.shards, found.complete_shards = len(shards), whole
            found.score = score(counts) if found.complete else None
            scores.append(found)
    if first is None:
        return None
    vendor, _, variant, repository, job = key
    return Target(
        repository=repository,
        branch=first.branch,
        vendor=vendor,
        backend=first.backend,
        variant=variant,
        job=job,
        scores=[each for each in scores if each.complete] or scores[:1],
        incomplete=None if scores[0].complete else scores[0],
    )


def _recent_runs(session: Session, repository: str, branch: str | None) -> Iterator[int]:
    """Pushes and nightly runs apart, or many pushes would crowd out a job that runs nightly."""
    has_results = select(Job.id).join(JobResults).where(JobResults.backend.is_not(None))
    if branch := branch or next(iter(branches_of(session, repository, 1)), None):
        sources = [(Run.branch == branch, Run.event == event) for event in BRANCH_EVENTS]
    else:  # Nothing was ever pushed: all that it has came from `kernelgate submit`.
        sources = [(Run.pr_number.is_(None), Run.event == Event.MANUAL)]
    for source in sources:
        newest = select(Run.id, Run.state).where(Run.repository == repository, *source)
        runs = newest.order_by(Run.id.desc()).limit(_RUNS_SEARCHED).subquery()
        # As EXISTS, PostgreSQL would read every job's results where few have a backend.
        judged = has_results.where(Job.run_id == runs.c.id).limit(1).scalar_subquery().is_not(None)
        query = select(runs.c.id).where(runs.c.state.in_(_COMPLETE), judged)
        yield from session.scalars(query.order_by(runs.c.id.desc()).limit(_RUNS))
