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
from kernelgate_service.runs.states import Event, State
from kernelgate_service.runs.tables import Run
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api import branches, fleet
from kernelgate_service.web.api.flaky import visible_quarantines
from kernelgate_service.web.api.paging import sliced
from kernelgate_service.web.api.runs import JobState, RunSummary

_BRANCHES = 4
_COMMITS = 10
_REPOSITORIES = 5
_STALLED_RUNS = 10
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
    for name in names:
        runs = {
            branch: branches.branch_runs(session, name, branch, _COMMITS).items
            for branch in branches_of(session, name, _BRANCHES)
        }
        if runs:
            repositories.append(_health(name, runs, settings.access.vendor_of))
            attention += _red_branches(repositories[-1], runs)
    attention += [
        Attention(kind="broken_test", subject=q.name, detail=q.owner, repository=q.repository)
        for q in visible_quarantines(session, viewer)
        if q.broken
    ]
    attention += _fleet_trouble(session, viewer, queues)
    attention += _stalled_pull_requests(session, viewer)
    return Overview(attention=attention, repositories=repositories, next=following, queues=queues)


def _health(
    repository: str, runs: dict[str, list[RunSummary]], vendor_of: Callable[[str], str]
) -> RepositoryHealth:
    def by_vendor(jobs: Iterable[JobState]) -> dict[str, list[JobState]]:
        grouped = defaultdict(list)
        for job in jobs:
            grouped[vendor_of(job.pool)].append(job)
        return grouped

    vendors: defaultdict[str, dict[str, Health]] = defaultdict(dict)
    for branch, recent in runs.items():
        commits = [(run, by_vendor(run.jobs)) for run in recent]
        for vendor, jobs in by_vendor(branches.latest_jobs(recent)).items():
            vendors[vendor][branch] = Health(
                state=branches.worst_state(jobs),
                failing=[j for j in jobs if branches.branch_state(j) in ("failed", "errored")],
                history=[
                    Commit(run_id=run.id, sha=run.sha, state=branches.worst_state(ran[vendor]))
                    for run, ran in commits
                    if vendor in ran
                ],
            )
    ordered = {vendor: vendors[vendor] for vendor in sorted(vendors, key=str.lower)}
    return RepositoryHealth(repository=repository, branches=list(runs), vendors=ordered)


def _red_branches(
    health: RepositoryHealth, runs: dict[str, list[RunSummary]]
) -> Iterator[Attention]:
    for branch, (newest, *_) in runs.items():
        place = {"repository": health.repository, "branch": branch, "run_id": newest.id}
        if newest.problem:
            found = {"kind": "broken_pipeline", "subject": branch, "detail": newest.problem}
            yield Attention.model_validate(found | place)
        for vendor, by_branch in health.vendors.items():
            if branch in by_branch and by_branch[branch].state in (State.FAILED, State.ERRORED):
                jobs = ", ".join(job.name for job in by_branch[branch].failing)
                found = {"kind": "red_branch", "subject": vendor, "detail": jobs}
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
    for run in session.scalars(query.order_by(Run.id.desc()).limit(_STALLED_RUNS)):
        yield Attention(
            kind="held" if run.hold else "errored",
            subject=run.title,
            detail=run.hold or "",
            repository=run.repository,
            run_id=run.id,
            pr_number=run.pr_number,
        )
