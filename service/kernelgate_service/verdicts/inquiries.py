"""Carrying a job's questions to its base, and judging it again when the answer is in."""

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session, aliased

from kernelgate_service.context import Service
from kernelgate_service.core.database.engine import Database, writing
from kernelgate_service.pipelines.errors import JobUnavailable
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import WHOLE_JOB
from kernelgate_service.runs.states import UNFINISHED, Cause, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts import baselines, infrastructure, lost_tests
from kernelgate_service.verdicts.assessment import assess
from kernelgate_service.verdicts.tables import Inquiry, Unjudged

_BASELINE = aliased(Run)
_RETRIED = select(Attempt.job_id).join(Unjudged, Unjudged.attempt_id == Attempt.id)
_DUE = (
    select(Inquiry.job_id)
    .join(Job, Job.id == Inquiry.job_id)
    .outerjoin(_BASELINE, _BASELINE.id == Inquiry.baseline_run_id)
    .where(Job.cause == Cause.EVIDENCE, Job.id.not_in(_RETRIED))
    .where(or_(_BASELINE.id.is_(None), _BASELINE.state.not_in(UNFINISHED)))
)
_DUE_RUNS = (
    _DUE.with_only_columns(Job.run_id, func.max(Run.updated_at), func.max(_BASELINE.updated_at))
    .join(Run, Run.id == Job.run_id)
    .group_by(Job.run_id)
)


def answered_runs(database: Database) -> dict[int, object]:
    """Each with when it and its baseline runs last changed."""
    return {run_id: changed for run_id, *changed in database.execute(_DUE_RUNS, {})}


def answered_jobs(session: Session, run_id: int) -> list[int]:
    return list(session.scalars(_DUE.where(Job.run_id == run_id)))


def pursue(service: Service, job_id: int) -> bool:
    """Whether the job moved."""
    with service.database.read() as session:
        job, inquiry = session.get_one(Job, job_id), session.get_one(Inquiry, job_id)
        if inquiry.awaits_shards and not lost_tests.other_shards_are_done(session, job):
            return False
        baseline = _baseline_for(service, job, inquiry)
        with writing(session):
            lifecycle.lock_run(session, job.run_id)
            if not session.scalar(_DUE.where(Inquiry.job_id == job_id)):
                return False
            if isinstance(baseline, JobUnavailable):
                inquiry.pending, inquiry.closed = None, str(baseline)
                return True
            if inquiry.pending is not None and not inquiry.awaits_shards:
                return baseline is not None and _ask(session, job, inquiry, baseline)
            if not inquiry.awaits_shards:
                _hear(session, job, inquiry)
        if job.cause == Cause.EVIDENCE:
            assess(service, session, job)
    return True


def _baseline_for(
    service: Service, job: Job, inquiry: Inquiry
) -> baselines.Baseline | JobUnavailable | None:
    if inquiry.pending is None:
        return None
    shards = inquiry.shards or [job.name]
    if job.run.config_sha in (None, inquiry.commit):
        return baselines.as_planned(job, inquiry.commit, shards)
    # The run has the head's pipeline, which may itself be what broke the test.
    try:
        return baselines.as_configured(service, job, inquiry.commit, job.plan.inputs, shards)
    except JobUnavailable as refusal:
        return refusal


def _ask(session: Session, job: Job, inquiry: Inquiry, baseline: baselines.Baseline) -> bool:
    plan, run_ids = inquiry.pending or WHOLE_JOB, inquiry.run_ids
    names = [shard.name for shard in baseline.shards]
    able = (each for each in reversed(run_ids) if baselines.next_round(session, each, names, plan))
    if (run_id := next(able, None)) is None:
        title = f"{job.name} on the base of run {job.run_id}"
        run = baselines.start_baseline(session, job, baseline, plan, title)
        if run is None:
            return False
        run_id = run.id
    inquiry.earlier_run_ids = [each for each in run_ids if each != run_id]
    inquiry.baseline_run_id, inquiry.pending = run_id, None
    return True


def _hear(session: Session, job: Job, inquiry: Inquiry) -> None:
    run = session.get(Run, inquiry.baseline_run_id) if inquiry.baseline_run_id else None
    jobs = run.jobs if run else []
    if lost := next((each for each in jobs if each.state == State.ERRORED), None):
        infrastructure.give_up(session, job, f"The base could not be tested. {lost.detail}")
        return
    if not (run and jobs):
        inquiry.closed = inquiry.closed or "its baseline run is gone"
    elif any(each.state not in (State.PASSED, State.FAILED) for each in baselines.asked_jobs(run)):
        broken = next((each.name for each in jobs if each.state == State.FAILED), None)
        inquiry.closed = f"{broken} fails there" if broken else "its baseline run was cancelled"
