"""Baseline runs: a job's own steps on another commit, with that commit's build where one exists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.pipelines.planning import job_with_needs
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan, Input, PlannedJob
from kernelgate_service.runs.states import BRANCH_EVENTS, PRIORITY, UNFINISHED, Event, State
from kernelgate_service.runs.tables import Job, Run


@dataclass(frozen=True)
class Baseline:
    commit: str
    needs: Sequence[PlannedJob]
    shards: Sequence[PlannedJob]  # The job itself, or those of its shards that are to run.


def as_planned(job: Job, commit: str, shards: Sequence[str]) -> Baseline:
    """With the steps that the job itself had."""
    needs = job.all_needs()
    return Baseline(
        commit,
        [other.plan for other in job.run.jobs if other in needs],
        [shard.plan for shard in job.shards() if shard.name in shards],
    )


def as_configured(
    service: Service, job: Job, commit: str, pins: Sequence[Input], shards: Sequence[str]
) -> Baseline:
    """With the steps of that commit's own pipeline, and `pins` for the inputs that it shares."""

    def pinned(planned: PlannedJob, wanted: Input) -> Input:
        for pin in pins:
            # Whether another job may have a private one is for `upstreams` to say.
            may_take = not pin.private or (planned.private, planned.pool) in takers
            if pin.same_source(wanted) and may_take:
                return pin.model_copy(update={"path": wanted.path, "files": wanted.files})
        return wanted

    takers = {(each.private, each.pool) for each in (job, *job.all_needs()) if each.inputs_key}
    name = job.plan.unsharded_name
    jobs = [
        each.model_copy(update={"inputs": [pinned(each, wanted) for wanted in each.inputs]})
        for each in job_with_needs(service.mirror(job.run.repository), commit, name, shards)
    ]
    own = [each for each in jobs if each.unsharded_name == name]
    return Baseline(commit, [each for each in jobs if each not in own], own)


def start_baseline(
    session: Session,
    job: Job,
    baseline: Baseline,
    first: AttemptPlan,
    title: str,
    priority: int | None = None,
) -> Run | None:
    """None while another run is making a build that this one could reuse."""
    parent, reused = job.run, {}
    for need in baseline.needs:
        same = [b for b in _builds(session, parent, baseline.commit, need) if _alike(b.plan, need)]
        made = next((b for b in same if b.state == State.PASSED and b.output_attempt_id), None)
        if made and made.output_attempt_id:
            reused[need.name] = made.output_attempt_id
        elif any(_on_its_way(build) for build in same):
            return None
    run = Run(
        repository=parent.repository,
        event=Event.BASELINE,
        branch=parent.branch,
        title=title,
        parent_id=parent.id,
        sha=baseline.commit,
        commit=baseline.commit,
        config_sha=baseline.commit,
        trusted=parent.trusted,  # A test that needs a secret must lack it on both sides alike.
        priority=max(parent.priority, PRIORITY[Event.BASELINE]) if priority is None else priority,
    )
    planned = [
        each.model_copy(update={"filtered": None, "required": True})
        for each in (*baseline.needs, *baseline.shards)
    ]
    plans = {shard.name: first for shard in baseline.shards}
    return lifecycle.start_run(session, run, planned, plans=plans, reused=reused)


def _builds(session: Session, parent: Run, commit: str, need: PlannedJob) -> Sequence[Job]:
    return session.scalars(
        select(Job)
        .join(Job.run)
        .where(Run.sha == commit, Run.repository == parent.repository, Job.name == need.name)
        .where(Run.event.in_((*BRANCH_EVENTS, Event.BASELINE)))
        .order_by(Job.id.desc())
        .limit(20)
    ).all()


def _alike(one: PlannedJob, other: PlannedJob) -> bool:
    gating = {"filtered", "required", "skippable"}
    pinned = all(each.is_pinned for each in one.inputs)
    return pinned and one.model_dump(exclude=gating) == other.model_dump(exclude=gating)


def _on_its_way(build: Job) -> bool:
    soon = build.state in UNFINISHED and build.run.priority >= PRIORITY[Event.BASELINE]
    return soon or build.state == State.RUNNING


def asked_jobs(baseline: Run) -> list[Job]:
    """Its jobs, but for those that they only need."""
    return baseline.jobs[-1].shards() if baseline.jobs else []


def next_round(
    session: Session, baseline_run_id: int, names: Sequence[str] | None, wanted: AttemptPlan
) -> bool:
    """Runs finished baseline jobs again, on the same build. False if one never got to run.

    With no `names`, all that the run was started for.
    """
    run = session.get(Run, baseline_run_id) and lifecycle.lock_run(session, baseline_run_id)
    jobs = [job for job in (asked_jobs(run) if run else ()) if names is None or job.name in names]
    if not jobs or len(jobs) < len(names or ()):
        return False
    if any(job.state not in (State.PASSED, State.FAILED) for job in jobs):
        return False
    if not all(need.output_attempt_id for need in jobs[0].all_needs()):
        return False
    for job in jobs:
        lifecycle.queue_attempt(session, job, replace(wanted, confirming=True))
    return True
