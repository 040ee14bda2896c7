"""A branch's commits by its jobs, and where each red job broke."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from kernelgate_service.core.tables import Repository
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.rules import branch_state
from kernelgate_service.runs.states import BRANCH_EVENTS, CONCLUSIVE, RED, State
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.breakages import Breakage, breakages
from kernelgate_service.web.api.paging import MAX_LIMIT, Page, keyed
from kernelgate_service.web.api.runs import JobState, RunSummary, summaries

_RUNS_SEARCHED = 2 * MAX_LIMIT  # For where a job broke. It must reach past any first page.
_RUNS_READ = 3  # Of each event, for the jobs that the pipeline has now.
_MOST_BROKEN = 20
_WORST_FIRST = ("failed", "errored", "running", "queued", "waiting", "cancelled", "passed")


class BranchView(BaseModel):
    repository: str
    branch: str
    branches: list[str]
    deleted: bool = False
    broken: list[Breakage]
    more_broken: list[JobState] = []  # Red jobs beyond those that `broken` traces.
    runs: Page[RunSummary]


def worst_state(jobs: Sequence[JobState]) -> str:
    """Advisory jobs count only where there are no others."""
    states = {branch_state(job) for job in [j for j in jobs if j.required] or jobs}
    return next((state for state in _WORST_FIRST if state in states), State.SKIPPED)


def latest_jobs(runs: Iterable[RunSummary]) -> list[JobState]:
    """Each current job's latest answer, from runs that come newest first.

    So a commit that is still running, or that filtered a job out, does not hide a red one.
    """
    latest: dict[str, JobState] = {}
    events: set[str] = set()
    for run in runs:
        for job in run.jobs:
            known = latest.get(job.name)
            if known is None and run.event in events:
                continue  # It has left the pipeline.
            if known is None or (known.state not in CONCLUSIVE and job.state in CONCLUSIVE):
                latest[job.name] = job
        if run.jobs:
            events.add(run.event)
    return list(latest.values())


def current_jobs(session: Session, repository: str, branch: str) -> list[JobState]:
    """`latest_jobs`, however many runs have come since a job's latest answer."""
    ids = recent_run_ids(session, repository, branch, _RUNS_READ, Run.problem.is_(None))
    runs = summaries(
        session, session.scalars(select(Run).where(Run.id.in_(ids)).order_by(Run.id.desc())).all()
    )
    jobs = {job.name: job for job in latest_jobs(runs)}
    unanswered = [name for name, job in jobs.items() if job.state not in CONCLUSIVE]
    unlisted = jobs.keys() - {job.name for run in runs[:1] for job in run.jobs}
    if not (unanswered or unlisted):
        return list(jobs.values())
    searched = Job.run_id.in_(recent_run_ids(session, repository, branch, _RUNS_SEARCHED))
    answers = select(func.max(Job.id)).where(searched, Job.state.in_(CONCLUSIVE))
    answers = answers.where(Job.name.in_(unanswered)).group_by(Job.name)
    for job in session.scalars(select(Job).where(Job.id.in_(answers))):
        jobs[job.name] = JobState.model_validate(job)
    # Runs list the jobs that they filter out, so a nightly job that pushes no longer list is gone.
    once_listed = select(Job.name).join(Job.run).where(searched, Run.event == runs[0].event)
    gone = set(session.scalars(once_listed.where(Job.name.in_(unlisted)).distinct()))
    return [job for name, job in jobs.items() if name not in gone]


def recent_run_ids(
    session: Session, repository: str, branch: str | None, limit: int, *tests: ColumnElement[bool]
) -> list[int]:
    """Up to `limit` of each event, or many pushes would crowd out a job that runs nightly."""
    latest = select(Run.id).filter_by(repository=repository, branch=branch).where(*tests)
    latest = latest.order_by(Run.id.desc()).limit(limit)
    return [
        id_ for each in BRANCH_EVENTS for id_ in session.scalars(latest.where(Run.event == each))
    ]


def branch_runs(
    session: Session, repository: str, branch: str, limit: int, cursor: int | None = None
) -> Page[RunSummary]:
    query = select(Run).filter_by(repository=repository, branch=branch)
    query = query.where(Run.event.in_(BRANCH_EVENTS)).order_by(Run.id.desc())
    if cursor is not None:
        query = query.where(Run.id < cursor)
    runs, following = keyed(session.scalars(query.limit(limit + 1)).all(), limit, lambda r: r.id)
    return Page(items=summaries(session, runs), next=following)


def get_branch(
    session: Session,
    viewer: Rights,
    repository: str | None,
    branch: str | None,
    cursor: int | None,
    limit: int,
) -> BranchView:
    """Left out, the repository is the one last pushed to, and the branch is its default."""
    if repository:
        repository = readable_repository(viewer, repository)
    else:
        pushed = select(Run.repository).where(viewer.visible_runs, Run.event.in_(BRANCH_EVENTS))
        repository = session.scalar(pushed.order_by(Run.id.desc()).limit(1)) or ""
    branches = branches_of(session, repository)
    branch = branch or next(iter(branches), "")
    runs = branch_runs(session, repository, branch, limit, cursor)
    known = session.get(Repository, repository)
    deleted = branch in ((known and known.deleted_branches) or ())
    jobs = [] if cursor or deleted else current_jobs(session, repository, branch)
    red = [job for job in jobs if branch_state(job) in RED]
    searched = recent_run_ids(session, repository, branch, _RUNS_SEARCHED) if red else []
    return BranchView(
        repository=repository,
        branch=branch,
        branches=branches,
        deleted=deleted,
        broken=[b for job in red[:_MOST_BROKEN] for b in breakages(session, viewer, searched, job)],
        more_broken=red[_MOST_BROKEN:],
        runs=runs,
    )
