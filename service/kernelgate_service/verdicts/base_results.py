"""Stored results that a job's own can be compared with."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, aliased

from kernelgate_service.core import clock
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.states import BRANCH_EVENTS, IDLE_PRIORITY, Event
from kernelgate_service.runs.tables import Job, Run

_SETS_A_SHARD = 60
_LATELY = timedelta(days=1)


class Stored(NamedTuple):
    results: ResultSet
    shard: str  # Its job's name.
    on_branch: bool  # And not from a baseline run.


def _sound(series_id: int) -> Select[ResultSet, str, str]:
    return (
        select(ResultSet, Job.name, Run.event)
        .join(Job, Job.id == ResultSet.job_id)
        .join(Run, Run.id == ResultSet.run_id)
        .where(ResultSet.series_id == series_id, ResultSet.invalidated.is_(False))
    )


def _stored(session: Session, query: Select[ResultSet, str, str]) -> list[Stored]:
    rows = session.execute(query)
    return [Stored(results, name, event != Event.BASELINE) for results, name, event in rows]


def of_commit(session: Session, job: Job, series_id: int, commit: str) -> list[Stored]:
    """Those of every shard that had the job's inputs and secrets."""
    query = _sound(series_id).where(
        ResultSet.commit == commit, Run.event.in_((*BRANCH_EVENTS, Event.BASELINE))
    )
    if job.inputs_key:  # With other inputs it was other code.
        query = query.where(Job.inputs_key == job.inputs_key)
    if job.plan.secrets:  # A worker gives them by trust and by event.
        served = aliased(Run)
        query = query.join(served, served.id == Run.parent_id).where(
            served.event == job.run.event, Run.trusted == job.run.trusted
        )
    query = query.order_by(ResultSet.whole.desc(), ResultSet.attempt_id.desc())
    return _stored(session, query.limit(_SETS_A_SHARD * len(job.shards())))


def of_previous_run(session: Session, job: Job, series_id: int) -> list[Stored]:
    """On a branch, each shard's latest earlier results."""
    run = job.run
    earlier = _sound(series_id).where(
        Run.repository == run.repository,
        Run.branch == run.branch,
        Run.event.in_(BRANCH_EVENTS),
        Run.id < run.id,
    )
    jobs = earlier.with_only_columns(Job.name, Job.id, Job.run_id).order_by(Job.id.desc())
    found = session.execute(jobs.limit(_SETS_A_SHARD * len(job.shards()))).all()
    if not found:
        return []
    last = session.get_one(Job, found[0].id)
    names = {shard.name for shard in last.shards()}
    latest = {name: job_id for name, job_id, _ in reversed(found) if name in names}
    return _stored(session, earlier.where(Job.id.in_(latest.values())))


def lately(session: Session, job: Job, series_id: int, *, ever: bool = False) -> list[ResultSet]:
    """The same shard's latest complete reports on the branch, of any commit, newest first."""
    query = _sound(series_id).where(
        ResultSet.whole,
        Job.name == job.name,
        Run.branch == job.run.branch,
        Run.event.in_((*BRANCH_EVENTS, Event.BASELINE)),
        Run.priority > IDLE_PRIORITY,  # A search's probes are of old commits.
        Run.id != job.run_id,
    )
    if not ever:
        query = query.where(ResultSet.at > clock.now() - _LATELY)
    query = query.order_by(ResultSet.attempt_id.desc()).limit(_SETS_A_SHARD if ever else 1)
    return list(session.scalars(query))
