"""Runs on commits that are already on a branch: pushes, tags and skipped jobs."""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.tables import Repository
from kernelgate_service.gate import skips
from kernelgate_service.gate.errors import Ignored
from kernelgate_service.github import payloads
from kernelgate_service.pipelines.errors import MissingPipeline, PipelineError
from kernelgate_service.pipelines.filters import branch_matches
from kernelgate_service.pipelines.inputs import refuse_unlisted
from kernelgate_service.pipelines.language import MainFile
from kernelgate_service.pipelines.planning import Trigger, plan
from kernelgate_service.repositories import sources
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.results.selection.jobs import select_tests
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_service.runs.states import UNFINISHED, Cause, Event, State
from kernelgate_service.runs.tables import Run
from kernelgate_service.upstreams import commits
from kernelgate_service.upstreams.errors import Missing

_BRANCH, _TAG = "refs/heads/", "refs/tags/"


def prepare(
    service: Service, repository: str, sha: str, trigger: Trigger, config_sha: str | None = None
) -> tuple[Run, list[PlannedJob]]:
    """A run of `sha` itself, not yet stored. A broken pipeline becomes its `problem`."""
    mirror = service.mirror(repository)
    pinned = mirror.pin(sha)
    author, title = mirror.author_and_subject(sha)
    run = Run(
        repository=repository,
        event=trigger.event,
        branch=trigger.branch or "",
        tag=trigger.tag,
        title=title[:300],
        author=author,
        sha=sha,
        commit=pinned.commit,
        tree=pinned.tree,
        config_sha=config_sha or sha,
        trusted=True,
    )
    try:
        pipeline = sources.pipeline_at(service, repository, config_sha or sha)
        refuse_unlisted(pipeline.inputs, service.settings)
        jobs = plan(pipeline, trigger)
    except PipelineError as error:
        if isinstance(error, MissingPipeline) and trigger.event == Event.PUSH:
            raise Ignored("the branch has no pipeline") from None
        run.problem = str(error)
        return run, []
    return run, select_tests(service.database, repository, trigger.branch, jobs, None)


def pushed(service: Service, repository: str, event: payloads.PushEvent) -> None:
    if event.ref.startswith(_TAG) and not event.deleted:
        _tagged(service, repository, event.ref.removeprefix(_TAG))
        return
    branch = event.ref.removeprefix(_BRANCH)
    with service.database.read() as session:
        known = session.get(Repository, repository)
    if branch != event.ref and (
        event.deleted or branch in ((known and known.deleted_branches) or ())
    ):
        note_deleted_branches(service, repository)
    if branch == event.ref or event.deleted or not event.after.strip("0"):
        raise Ignored("not a commit pushed to a branch")
    if branch.startswith("gh-readonly-queue/") or not runs_on_push(service, repository, branch):
        raise Ignored("the branch is not among push_branches")
    tip = sources.fetch_branch(service, repository, branch)
    with service.database.read() as session:
        overtaken = event.after != tip and _latest_push(session, repository, branch, tip)
    if overtaken:
        raise Ignored("a later push has a run")
    on_branch = service.mirror(repository).is_ancestor(event.after, tip)
    start_push(service, repository, branch, event.after if on_branch else tip)


def note_deleted_branches(service: Service, repository: str) -> None:
    """Asks git, since deliveries come in any order and a branch may be made again."""
    with service.database.read() as session:
        had_runs = branches_of(session, repository, None, deleted_too=True)
    there = sources.remote_refs(service, repository, f"{_BRANCH}*")
    deleted = [branch for branch in had_runs if _BRANCH + branch not in there]
    with service.database.write() as session:
        session.execute(
            update(Repository).filter_by(name=repository).values(deleted_branches=deleted)
        )


def _tagged(service: Service, repository: str, tag: str) -> None:
    if not runs_on_tag(service, repository, tag):
        raise Ignored("the tag is not among push_tags")
    try:  # The payload has an annotated tag's own id, and the tag may have moved since.
        sha = commits.fetch_ref(service, repository, _TAG + tag)[0]
    except Missing:
        raise Ignored("the tag is gone") from None
    run, jobs = prepare(service, repository, sha, Trigger(Event.TAG, tag=tag))
    run.key = f"tag:{repository}:{tag}:{sha}"
    with service.database.write() as session:
        if session.scalar(select(Run.id).filter_by(key=run.key)):
            raise Ignored("the tag has a run")
        lifecycle.start_run(session, run, jobs)


def start_push(
    service: Service, repository: str, branch: str, sha: str, forced: Sequence[str] = ()
) -> int:
    """Returns the run of that commit, started now unless there is one that has `forced`."""
    run, jobs = prepare(service, repository, sha, Trigger(Event.PUSH, branch, forced=forced))
    needed = {job.name for job in jobs if job.name in forced}
    with service.database.read() as session:
        if known := _latest_push(session, repository, branch, sha):
            ran = {job.name for job in known.jobs if job.cause != Cause.FILTERED}
            if not needed or (needed <= ran and known.state != State.CANCELLED):
                return known.id
        same = {"repository": repository, "branch": branch, "event": Event.PUSH}
        older = session.scalars(
            select(Run).filter_by(**same).where(Run.state.in_(UNFINISHED))
        ).all()
        protected = skips.follow_up_runs(session, [each.id for each in older])
    # A run that has begun is left to finish, or a busy branch would never have a result.
    superseded = [
        each.id
        for each in older
        if each.id not in protected
        and (
            each.sha == sha
            or each.state == State.QUEUED
            or not service.mirror(repository).is_ancestor(each.sha, sha)
        )
    ]
    with service.database.write() as session:
        for run_id in superseded:
            lifecycle.cancel(session, lifecycle.lock_run(session, run_id), "A newer push came.")
        return lifecycle.start_run(session, run, jobs).id


def run_what_was_skipped(service: Service, repository: str, number: int) -> None:
    """After a merge. Those jobs run on the base branch whatever its filters say."""
    with service.database.write() as session:
        pull = session.get_one(PullRequest, (repository, number))
        owed = [r for r in skips.active_records(session, pull) if r.base_run_id is None]
        for record in owed:
            record.merged_at = record.merged_at or clock.now()
    if not owed:
        return
    tip = sources.fetch_branch(service, repository, pull.base)
    run_id = start_push(service, repository, pull.base, tip, [record.job for record in owed])
    with service.database.write() as session:
        for record in owed:
            session.add(record)
            record.base_run_id = run_id


def runs_on_push(service: Service, repository: str, branch: str) -> bool:
    default = sources.once(sources.default_branch, service, repository)
    if branch == default:
        return True
    return branch_matches(branch, sources.once(_push_branches, service, repository))


def _push_branches(service: Service, repository: str) -> Sequence[str]:
    tip = sources.fetch_branch(service, repository, sources.default_branch(service, repository))
    try:
        return sources.pipeline_at(service, repository, tip).push_branches
    except PipelineError:
        return MainFile().push_branches


def runs_on_tag(service: Service, repository: str, tag: str) -> bool:
    tip = sources.fetch_branch(service, repository, sources.default_branch(service, repository))
    try:
        return branch_matches(tag, sources.pipeline_at(service, repository, tip).push_tags)
    except PipelineError:
        return False


def _latest_push(session: Session, repository: str, branch: str, sha: str) -> Run | None:
    same = {"repository": repository, "branch": branch, "event": Event.PUSH, "sha": sha}
    return session.scalar(select(Run).filter_by(**same).order_by(Run.id.desc()))
