"""A branch's commits by its jobs, and where each red job broke."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from sqlalchemy import ColumnElement, and_, or_, select
from sqlalchemy.orm import Session

from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.rules import JobFacts
from kernelgate_service.runs.states import BRANCH_EVENTS, State, Verdict
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts.bisection.queries import Culprit, culprits
from kernelgate_service.web.access.lookup import readable_repository
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import MAX_LIMIT, Page, keyed
from kernelgate_service.web.api.runs import JobState, RunHeading, RunSummary, summaries

_RUNS_SEARCHED = 2 * MAX_LIMIT  # For where a job broke. It must reach past any first page.
_MOST_BROKEN = 20
_WORST_FIRST = ("failed", "errored", "running", "queued", "waiting", "cancelled", "passed")
_CONCLUSIVE = (State.PASSED, State.FAILED, State.ERRORED)
_GREEN = or_(Job.state == State.PASSED, and_(Job.excused, Job.verdict == Verdict.FLAKY))


class Breakage(BaseModel):
    job: JobState  # Its latest failure.
    first_red: RunHeading
    last_green: RunHeading | None  # None: it has not passed in the runs that were searched.
    culprit: Culprit | None  # What bisection found among the commits between those two.


class BranchView(BaseModel):
    repository: str
    branch: str
    branches: list[str]
    broken: list[Breakage]
    runs: Page[RunSummary]


def branch_state(job: JobFacts) -> str:
    """A branch has no base to blame, so there only a flake is excused."""
    return State.PASSED if job.excused and job.verdict == Verdict.FLAKY else job.state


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
            if known is None or (known.state not in _CONCLUSIVE and job.state in _CONCLUSIVE):
                latest[job.name] = job
        if run.jobs:
            events.add(run.event)
    return list(latest.values())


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
    red = [job for job in latest_jobs(runs.items) if branch_state(job) == State.FAILED]
    red = [] if cursor else red[:_MOST_BROKEN]
    searched = recent_run_ids(session, repository, branch, _RUNS_SEARCHED) if red else []
    broken = [_breakage(session, viewer, searched, job) for job in red]
    return BranchView(
        repository=repository, branch=branch, branches=branches, broken=broken, runs=runs
    )


def _breakage(session: Session, viewer: Rights, run_ids: Sequence[int], job: JobState) -> Breakage:
    query = select(Job.run_id, Job.id, Job.state, _GREEN.label("green"))
    past = session.execute(query.where(Job.run_id.in_(run_ids), Job.name == job.name)).all()
    green = max((each.run_id for each in past if each.green and each.id < job.id), default=0)
    failed = (each for each in past if each.state == State.FAILED or each.id == job.id)
    red = min(each.run_id for each in failed if each.run_id > green)
    first = session.scalars(select(Job).filter_by(run_id=red, name=job.name)).one()
    searched = [first.id] if viewer.can_see_details(first) else []
    return Breakage(
        job=job,
        culprit=culprits(session, searched).get(first.id),
        first_red=RunHeading.model_validate(session.get(Run, red)),
        last_green=RunHeading.model_validate(session.get(Run, green)) if green else None,
    )
