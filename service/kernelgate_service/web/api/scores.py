"""Each vendor's conformance score, now and over time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core.settings import Settings
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs.branches import branches_of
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
    score: float | None = None


class Target(BaseModel):
    """A column of the matrix."""

    repository: str
    branch: str
    vendor: str
    backend: str
    variant: str
    scores: list[Score]  # Newest first.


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
    query = (
        select(Run.id, Run.repository, Run.branch, Run.sha, Run.created_at, Job.id, Job.pool)
        .add_columns(Job.spec[("conform", "variant")].as_string())
        .add_columns(JobResults.backend, JobResults.profile, JobResults.counts)
        .select_from(Run)
        .join(Job)
        .join(JobResults)
        .where(Run.id.in_(run_ids), JobResults.backend.is_not(None), viewer.visible_details)
        .order_by(Run.id.desc(), Job.id)
    )
    found: dict[tuple[str, ...], Target] = {}
    for row in session.execute(query):
        run_id, repository, branch, sha, at, job_id, pool, variant, backend, profile, counts = row
        key = settings.access.vendor_of(pool), backend, variant or "", repository
        if key not in found:
            names = dict(zip(("vendor", "backend", "variant", "repository"), key, strict=True))
            found[key] = Target(**names, branch=branch, scores=[])
        scores = found[key].scores
        if not scores or scores[-1].run_id != run_id:
            scores.append(Score(run_id=run_id, sha=sha, at=at, profile=profile or ""))
        latest = scores[-1]
        latest.job_ids.append(job_id)
        latest.counts = dict(Counter(latest.counts) + Counter(counts)) if latest.counts else counts
        latest.score = score(latest.counts)
    return [found[key] for key in sorted(found, key=lambda key: [part.lower() for part in key])]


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
