"""Whether each vendor is green on each branch, and what needs someone's attention."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from kernelgate_service.core import clock
from kernelgate_service.core.settings import Settings
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.rules import branch_state
from kernelgate_service.runs.states import RED, Event, State
from kernelgate_service.runs.tables import Run
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api import branches, fleet
from kernelgate_service.web.api.flaky import visible_quarantines
from kernelgate_service.web.api.paging import sliced
from kernelgate_service.web.api.runs import JobState

_BRANCHES = 4
_COMMITS = 10
_REPOSITORIES = 5
_STALE_AFTER = timedelta(days=7)


class Commit(BaseModel):
    run_id: int
    sha: str
    state: str


class Health(BaseModel):
    state: str
    failing: list[JobState]
    history: list[Commit]  # Newest first.


class RepositoryHealth(BaseModel):
    repository: str
    branches: list[str]
    vendors: dict[str, dict[str, Health]]  # By vendor, then by branch.


class Attention(BaseModel):
    kind: Literal[
        "red_branch", "broken_pipeline", "broken_test", "no_worker", "bad_card", "held", "errored"
    ]
    subject: str  # A vendor, test, pool, card or pull request's title.
    detail: str = ""
    repository: str | None = None
    branch: str | None = None
    pool: str | None = None
    run_id: int | None = None
    pr_number: int | None = None


class Overview(BaseModel):
    attention: list[Attention]
    repositories: list[RepositoryHealth]
    next: str | None  # For further repositories.
    queues: list[fleet.Queue]


def get_overview(
    session: Session, settings: Settings, viewer: Rights, cursor: int | None = None
) -> Overview:
    names, following = sliced(sorted(viewer.repositories, key=str.lower), cursor, _REPOSITORIES)
    queues = fleet.queues(session, settings, viewer)
    attention: list[Attention] = []
    repositories = []
    vendor_of = settings.access.vendor_of
    for name in sorted(viewer.repositories, key=str.lower):
        jobs = {b: branches.current_jobs(session, name, b) for b in branches_of(session, name)}
        for branch, current in jobs.items():
            attention += _branch_trouble(session, name, branch, _by_vendor(current, vendor_of))
        if jobs and name in names:
            shown = dict(list(jobs.items())[:_BRANCHES])
            repositories.append(_health(session, name, shown, vendor_of))
    attention += [
        Attention(kind="broken_test", subject=q.name, detail=q.owner, repository=q.repository)
        for q in visible_quarantines(session, viewer)
        if q.broken
    ]
    attention += _fleet_trouble(session, viewer, queues)
    attention += _stalled_pull_requests(session, viewer)
    return Overview(attention=attention, repositories=repositories, next=following, queues=queues)


def _by_vendor(
    jobs: Iterable[JobState], vendor_of: Callable[[str], str]
) -> dict[str, list[JobState]]:
    grouped = defaultdict(list)
    for job in jobs:
        grouped[vendor_of(job.pool)].append(job)
    return {vendor: grouped[vendor] for vendor in sorted(grouped, key=str.lower)}


def _failing(jobs: Iterable[JobState]) -> list[JobState]:
    return [job for job in jobs if branch_state(job) in RED]


def _health(
    session: Session,
    repository: str,
    current: dict[str, list[JobState]],
    vendor_of: Callable[[str], str],
) -> RepositoryHealth:
    vendors: defaultdict[str, dict[str, Health]] = defaultdict(dict)
    for branch, latest in current.items():
        recent = branches.branch_runs(session, repository, branch, _COMMITS).items
        commits = [(run, _by_vendor(run.jobs, vendor_of)) for run in recent]
        for vendor, jobs in _by_vendor(latest, vendor_of).items():
            vendors[vendor][branch] = Health(
                state=branches.worst_state(jobs),
                failing=_failing(jobs),
                history=[
                    Commit(run_id=run.id, sha=run.sha, state=branches.worst_state(ran[vendor]))
                    for run, ran in commits
                    if vendor in ran
                ],
            )
    ordered = {vendor: vendors[vendor] for vendor in sorted(vendors, key=str.lower)}
    return RepositoryHealth(repository=repository, branches=list(current), vendors=ordered)


def _branch_trouble(
    session: Session, repository: str, branch: str, vendors: dict[str, list[JobState]]
) -> Iterator[Attention]:
    newest = session.get_one(Run, max(branches.recent_run_ids(session, repository, branch, 1)))
    place = {"repository": repository, "branch": branch, "run_id": newest.id}
    if newest.problem:
        found = {"kind": "broken_pipeline", "subject": branch, "detail": newest.problem}
        yield Attention.model_validate(found | place)
    for vendor, jobs in vendors.items():
        if branches.worst_state(jobs) in RED:
            names = ", ".join(job.name for job in _failing(jobs))
            found = {"kind": "red_branch", "subject": vendor, "detail": names}
            yield Attention.model_validate(found | place)


def _fleet_trouble(
    session: Session, viewer: Rights, queues: list[fleet.Queue]
) -> Iterator[Attention]:
    for queue in queues:
        if queue.queued and not queue.cards:
            yield Attention(kind="no_worker", subject=queue.pool, pool=queue.pool)
    for worker in fleet.workers(session, viewer, [queue.pool for queue in queues]):
        for card in worker.cards:
            if worker.state != "offline" and not card.healthy:
                name, pool = f"{worker.name}/{card.id}", worker.pools[0]
                yield Attention(kind="bad_card", subject=name, detail=card.problem, pool=pool)


def _stalled_pull_requests(session: Session, viewer: Rights) -> Iterator[Attention]:
    """Those whose author can do nothing about it."""
    later = aliased(Run)
    superseded = select(later.id).where(
        later.repository == Run.repository,
        later.pr_number == Run.pr_number,
        later.event == Event.PULL_REQUEST,
        later.id > Run.id,
    )
    closed = select(PullRequest.number).where(
        PullRequest.repository == Run.repository,
        PullRequest.number == Run.pr_number,
        PullRequest.state != "open",
    )
    query = select(Run).where(
        viewer.visible_runs,
        Run.event == Event.PULL_REQUEST,
        Run.state.in_((State.WAITING, State.ERRORED)),
        (Run.state == State.ERRORED) | Run.hold.is_not(None),
        Run.updated_at > clock.now() - _STALE_AFTER,
        ~superseded.exists(),
        ~closed.exists(),
    )
    for run in session.scalars(query.order_by(Run.id.desc())):
        yield Attention(
            kind="held" if run.hold else "errored",
            subject=run.title,
            detail=run.hold or "",
            repository=run.repository,
            run_id=run.id,
            pr_number=run.pr_number,
        )
