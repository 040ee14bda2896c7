"""Applying `[retention]`. A branch's latest green build stays, however old it is."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import TypeVar

from sqlalchemy import ColumnElement, Select, Text, column, delete, func, select, update, values
from sqlalchemy.orm import Session, aliased

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.git import upkeep
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet.tables import Worker
from kernelgate_service.runs.planned import Input
from kernelgate_service.runs.states import BRANCH_EVENTS, UNFINISHED, Cause, Event, State
from kernelgate_service.runs.tables import HAS_PINS, IS_ARTIFACT, Attempt, Job, Run, StoredFile
from kernelgate_service.scheduling.uploads import INCOMING, blob_lock

_log = logging.getLogger(__name__)
_ON_A_BRANCH = Run.event.in_(BRANCH_EVENTS)
_WORKER_DAYS = 30
_ITEMS_A_QUERY = 2000
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Pruned:
    runs: int
    artifacts: int
    blobs: int


def prune(service: Service) -> Pruned:
    keep = service.settings.retention
    stale = _ON_A_BRANCH & _ended_before(keep.branch_artifact_days)
    stale |= ~_ON_A_BRANCH & _ended_before(keep.pull_request_artifact_days)
    with service.database.read() as session:
        old_runs = _not_kept(session, _ended_before(keep.run_days))
        old_builds = [
            run_id
            for batch in _batches(_runs_with_artifacts(session))
            for run_id in _not_kept(session, stale & Run.id.in_(batch))
        ]
        builds, commits = _upstream_pins(session, keep.pull_request_artifact_days)
    artifacts = sum(_delete_artifacts(service, run) for run in old_builds if run not in builds)
    runs = sum(_delete_run(service, run, commits) for run in old_runs if run not in builds)
    _delete_leftovers(service)
    _tidy_mirrors(service)
    return Pruned(runs, artifacts, _delete_unused_blobs(service))


def _days_ago(days: float) -> datetime:
    return clock.now() - timedelta(days=days)


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    rest = iter(items)
    while batch := list(islice(rest, _ITEMS_A_QUERY)):
        yield batch


def _ended_before(days: float) -> ColumnElement[bool]:
    return (Run.finished_at < _days_ago(days)) & (
        Run.created_at < _days_ago(days)
    )  # For its index.


def _runs_with_artifacts(session: Session) -> list[int]:
    owners = select(StoredFile.attempt_id).where(IS_ARTIFACT).distinct().subquery()
    its_run = select(Attempt.run_id).where(Attempt.id == owners.c.attempt_id).scalar_subquery()
    return list(session.scalars(select(its_run).select_from(owners).distinct()))


def _not_kept(session: Session, among: ColumnElement[bool]) -> list[int]:
    """Kept are releases, a branch's last passed run, and the last in which each job passed.

    Each run is asked for a successor, which is nearly always the next, so no history is read.
    """
    passed, later, its_job = Run.state == State.PASSED, aliased(Run), aliased(Job)

    def none_later(successors: Select[int]) -> ColumnElement[bool]:
        same_branch = later.repository == Run.repository, later.branch == Run.branch
        following = successors.where(*same_branch, later.id > Run.id).order_by(later.id).limit(1)
        firsts = (following.where(later.event == e).correlate(Run, Job) for e in BRANCH_EVENTS)
        return func.coalesce(*(first.scalar_subquery() for first in firsts)).is_(None)

    as_good = select(later.id).where((later.state == State.PASSED) | ~passed)
    passing = as_good.join(its_job, its_job.run_id == later.id).where(
        its_job.name == Job.name, its_job.state == State.PASSED
    )
    last_pass = Job.run_id == Run.id, Job.state == State.PASSED, none_later(passing)
    has_one = (
        select(Job.id).where(*last_pass).limit(1).correlate(Run).scalar_subquery().is_not(None)
    )
    kept = _ON_A_BRANCH & ((passed & none_later(as_good)) | has_one)
    kept |= passed & (Run.event == Event.TAG)
    return [
        run_id for run_id, stays in session.execute(select(Run.id, kept).where(among)) if not stays
    ]


def _upstream_pins(session: Session, days: float) -> tuple[set[int], set[str | None]]:
    """The runs whose builds, and the commits, that other runs' jobs take as inputs.

    A build is kept for as long as a pull request's own would be, and a commit as long as its taker.
    """
    live = Run.finished_at.is_(None) | (Run.finished_at >= _days_ago(days))
    one_of_each = select(func.min(Job.id)).where(HAS_PINS).group_by(Job.inputs_key)

    def pins(jobs: Select[int]) -> list[Input]:
        specs = session.scalars(select(Job.spec).where(Job.id.in_(jobs.correlate(None))))
        return [Input.model_validate(pin) for spec in specs for pin in spec.get("inputs", ())]

    partly_pinned = pins(select(Job.id).filter_by(cause=Cause.INPUTS, state=State.WAITING))
    attempts = {
        pin.attempt_id for pin in pins(one_of_each.join(Job.run).where(live)) + partly_pinned
    }
    builds = {
        run_id
        for batch in _batches(attempts)
        for run_id in session.scalars(select(Attempt.run_id).where(Attempt.id.in_(batch)))
    }
    return builds, {pin.pinned for pin in pins(one_of_each) + partly_pinned}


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


def _delete_run(service: Service, run_id: int, pinned_upstream: set[str | None]) -> bool:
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
    if commit and not shared and commit not in pinned_upstream:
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
    names = {service.mirror(each.name).path: each.name for each in service.settings.repositories}
    for path in service.home.glob("mirrors/*.git"):
        try:
            closed = (
                _closed_pulls(service, names[path], upkeep.pulls(path)) if path in names else []
            )
            upkeep.collect_garbage(path, [f"refs/pull/{number}/head" for number in closed])
        except GitError as error:
            _log.warning("could not tidy %s: %s", path, error)


def _closed_pulls(service: Service, repository: str, numbers: list[int]) -> list[int]:
    closed = select(PullRequest.number).where(
        PullRequest.repository == repository, PullRequest.state != "open"
    )
    with service.database.read() as session:
        return [
            number
            for batch in _batches(numbers)
            for number in session.scalars(closed.where(PullRequest.number.in_(batch)))
        ]


def _delete_unused_blobs(service: Service) -> int:
    def unused(hashes: list[str]) -> set[str]:
        asked = values(column("sha256", Text), name="asked").data([(h,) for h in hashes]).cte()
        # One step into the index for each, however many attempts handed the same file in.
        nearest = select(func.min(StoredFile.sha256)).where(StoredFile.sha256 >= asked.c.sha256)
        with service.database.read() as session:
            found = session.scalars(select(nearest.scalar_subquery()).select_from(asked))
            return set(hashes).difference(found)

    deleted = 0
    for batch in _batches(service.blobs.listing()):
        for sha256 in unused(batch):
            with service.database.exclusive(blob_lock(sha256), wait=True):
                if unused([sha256]):
                    service.blobs.delete(sha256)
                    deleted += 1
    return deleted
