"""Applying `[retention]`. A branch's latest green build stays, however old it is."""

import logging
import shutil
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from sqlalchemy import ColumnElement, delete, exists, func, select, union, update
from sqlalchemy.orm import Session

from kernelgate_service import clock
from kernelgate_service.context import Service
from kernelgate_service.fleet.tables import Worker
from kernelgate_service.github.tables import PullRequest
from kernelgate_service.repositories import upkeep
from kernelgate_service.repositories.mirror import GitError
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.states import UNFINISHED, Cause, Event, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.storage.tables import StoredFile
from kernelgate_service.storage.uploads import INCOMING, blob_lock

_log = logging.getLogger(__name__)
_ON_A_BRANCH = Run.event.in_((Event.PUSH, Event.SCHEDULE))
_WORKER_DAYS = 30
_BLOBS_A_QUERY = 2000


@dataclass(frozen=True)
class Pruned:
    runs: int
    artifacts: int
    blobs: int


def prune(service: Service) -> Pruned:
    keep = service.settings.retention
    with service.database.read() as session:
        kept = _latest_green_runs(session)

        def finished(*conditions: ColumnElement[bool]) -> list[int]:
            return [i for i in session.scalars(select(Run.id).where(*conditions)) if i not in kept]

        old_runs = finished(Run.finished_at < _days_ago(keep.run_days))
        has_artifacts = exists().where(
            Attempt.run_id == Run.id,
            StoredFile.attempt_id == Attempt.id,
            StoredFile.kind == "artifact",
        )
        stale = _ON_A_BRANCH & (Run.finished_at < _days_ago(keep.branch_artifact_days))
        stale |= ~_ON_A_BRANCH & (Run.finished_at < _days_ago(keep.pull_request_artifact_days))
        old_builds = finished(stale, has_artifacts)
    artifacts = sum(_delete_artifacts(service, run_id) for run_id in old_builds)
    runs = sum(_delete_run(service, run_id) for run_id in old_runs)
    _delete_leftovers(service)
    _tidy_mirrors(service)
    return Pruned(runs, artifacts, _delete_unused_blobs(service))


def _days_ago(days: float) -> datetime:
    return clock.now() - timedelta(days=days)


def _latest_green_runs(session: Session) -> set[int]:
    """Each branch's last passed run and the last in which each job passed; and releases."""
    latest = select(func.max(Run.id)).where(_ON_A_BRANCH).group_by(Run.repository, Run.branch)
    whole = latest.where(Run.state == State.PASSED)
    by_job = latest.join(Run.jobs).where(Job.state == State.PASSED).group_by(Job.name)
    with_job = whole.join(Run.jobs).where(Job.state == State.PASSED).group_by(Job.name)
    releases = select(Run.id).filter_by(event=Event.TAG, state=State.PASSED)
    return set(session.scalars(union(whole, by_job, with_job, releases)))


def _delete_artifacts(service: Service, run_id: int) -> int:
    with service.database.write() as session:
        run = lifecycle.lock_run(session, run_id)
        its_attempts = select(Attempt.id).where(Attempt.run_id == run_id)
        if run.state in UNFINISHED or _still_in_use(session, run_id):
            return 0
        artifacts = (StoredFile.attempt_id.in_(its_attempts), StoredFile.kind == "artifact")
        owners = session.scalars(
            delete(StoredFile).where(*artifacts).returning(StoredFile.attempt_id)
        ).all()
        # So that re-running a dependant builds again.
        builders = update(Job).where(Job.output_attempt_id.in_(set(owners)))
        session.execute(builders.where(Job.state == State.PASSED).values(cause=Cause.EXPIRED))
        session.execute(builders.values(output_attempt_id=None))
        return len(owners)


def _still_in_use(session: Session, run_id: int) -> bool:
    its_attempts = select(Attempt.id).where(Attempt.run_id == run_id)
    users = select(Job.id).join(Job.run).where(Job.output_attempt_id.in_(its_attempts))
    return session.scalar(users.where(Run.state.in_(UNFINISHED)).limit(1)) is not None


def _delete_run(service: Service, run_id: int) -> bool:
    with service.database.write() as session:
        run = lifecycle.lock_run(session, run_id)
        if run.state in UNFINISHED or _still_in_use(session, run_id):
            return False
        repository, commit = run.repository, run.commit
        attempt_ids = session.scalars(select(Attempt.id).where(Attempt.run_id == run_id)).all()
        session.execute(delete(Run).where(Run.id == run_id))
        same_code = select(Run.id).filter_by(repository=repository, tree=run.tree, commit=commit)
        shared = session.scalar(same_code.limit(1))
    for attempt_id in attempt_ids:
        service.logs.delete(attempt_id)
    if commit and not shared:
        service.mirror(repository).unpin(commit)
    return True


def _delete_leftovers(service: Service) -> None:
    """Workers long gone, and uploads that a crash cut short."""
    with service.database.write() as session:
        session.execute(delete(Worker).where(Worker.live_until < _days_ago(_WORKER_DAYS)))
    for folder in (service.home / INCOMING).glob("*"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < _days_ago(1).timestamp():
                shutil.rmtree(folder)


def _tidy_mirrors(service: Service) -> None:
    closed = defaultdict(list)
    with service.database.read() as session:
        ended = select(PullRequest.repository, PullRequest.number).where(
            PullRequest.state != "open"
        )
        for repository, number in session.execute(ended):
            closed[repository].append(f"refs/pull/{number}/head")
    by_path = {service.mirror(repository).path: refs for repository, refs in closed.items()}
    for path in service.home.glob("mirrors/*.git"):
        try:
            upkeep.collect_garbage(path, by_path.get(path, ()))
        except GitError as error:
            _log.warning("could not tidy %s: %s", path, error)


def _delete_unused_blobs(service: Service) -> int:
    def unused(hashes: list[str]) -> set[str]:
        with service.database.read() as session:
            used = select(StoredFile.sha256).where(StoredFile.sha256.in_(hashes)).distinct()
            return set(hashes).difference(session.scalars(used))

    deleted, listing = 0, iter(service.blobs.listing())
    while batch := list(islice(listing, _BLOBS_A_QUERY)):
        for sha256 in unused(batch):
            with service.database.exclusive(blob_lock(sha256), wait=True):
                if unused([sha256]):
                    service.blobs.delete(sha256)
                    deleted += 1
    return deleted
