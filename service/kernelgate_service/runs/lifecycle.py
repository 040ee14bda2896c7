"""Every change to a run. Call these in a write session, on a run from `lock_run` or `start_run`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, joinedload, selectinload

from kernelgate_service.core import clock
from kernelgate_service.core.database.signals import RUN_CHANGED, announce
from kernelgate_service.runs import attempts, lost_tests, rules
from kernelgate_service.runs.planned import WHOLE_JOB, AttemptPlan, PlannedJob
from kernelgate_service.runs.states import PRIORITY, UNFINISHED, Cause, Event, State, Verdict
from kernelgate_service.runs.tables import Attempt, Job, Run

INPUTS_WANTED = "inputs"


_LOCK = select(Run).where(Run.id == bindparam("run_id")).with_for_update(key_share=True)
_LOCK_THE_FREE = (
    select(Run)
    .where(Run.id.in_(bindparam("ids")))
    .with_for_update(key_share=True, skip_locked=True)
    .options(selectinload(Run.jobs).selectinload(Job.attempts))
)
_WITH_JOB = (
    select(Attempt).filter_by(id=bindparam("id")).options(joinedload(Attempt.job, innerjoin=True))
)


@dataclass(frozen=True)
class Skip:
    by: str
    label: str


def lock_run(session: Session, run_id: int) -> Run:
    """Waits for other writers of this run, and forgets what was read before the lock."""
    session.flush()
    session.expire_all()
    run = session.scalars(_LOCK, {"run_id": run_id}).one()
    session.info["locked run"] = run  # The session holds rows weakly, and would read it again.
    return run


def lock_free_runs(session: Session, run_ids: Sequence[int]) -> Sequence[Run]:
    """Those that nobody is changing, since waiting with others in hand could deadlock.

    Call it first in its session.
    """
    return session.scalars(_LOCK_THE_FREE, {"ids": run_ids}).all()


def lock_attempt(session: Session, run_id: int, attempt_id: int) -> Attempt:
    """As it is once its run is locked."""
    lock_run(session, run_id)
    return session.scalars(_WITH_JOB, {"id": attempt_id}).one()


def start_run(
    session: Session,
    run: Run,
    planned: Sequence[PlannedJob],
    *,
    skips: Mapping[str, Skip] | None = None,
    plans: Mapping[str, AttemptPlan] | None = None,
    reused: Mapping[str, int] | None = None,
) -> Run:
    """Stores `run` and queues what can start.

    By job name, `plans` narrows a first attempt, and `reused` names an earlier run's passed attempt
    that stands in for the job.
    """
    if run.priority is None:
        run.priority = PRIORITY[run.event]
    for plan in planned:
        job = Job(
            **plan.model_dump(
                include={"name", "pool", "needs", "required", "skippable", "private"}
            ),
            attempts=[],
        )
        job.replan(plan)
        if job.demands:
            announce(session, attempts.DEMANDS_MADE)
        _move(job, State.WAITING)
        if plan.filtered:
            _move(job, State.SKIPPED, plan.filtered, Cause.FILTERED)
        elif reused and plan.name in reused:
            _move(job, State.PASSED, "Reused from an earlier run of the same code.")
            job.output_attempt_id = reused[plan.name]
        job.next_plan = (plans or {}).get(plan.name)
        run.jobs.append(job)
    session.add(run)
    session.flush()
    set_skips(session, run, skips or {})
    return run


def conclusion(run: Run, jobs: Sequence[rules.JobFacts] | None = None) -> rules.Conclusion:
    jobs = run.jobs if jobs is None else jobs
    met = (condition["met"] for condition in run.conditions)
    return rules.conclusion(jobs, problem=bool(run.problem), held=bool(run.hold), conditions=met)


def set_conditions(
    session: Session, run: Run, conditions: list[dict[str, Any]], approved_by: str | None = None
) -> None:
    if (conditions, approved_by) != (_given_conditions(run), run.approved_by):
        run.conditions, run.approved_by = conditions, approved_by
        advance(session, run)


def _given_conditions(run: Run) -> list[dict[str, Any]]:
    return [each for each in run.conditions if each["name"] != lost_tests.NAME]


def set_skips(session: Session, run: Run, skips: Mapping[str, Skip]) -> dict[str, str]:
    """Makes `skips`, by job name, the run's skips. Returns those refused, with the reason."""
    filtered = {job.name for job in run.jobs if job.cause == Cause.FILTERED}
    refused = rules.refused_skips(run.jobs, skips.keys() - filtered, filtered)
    for job in run.jobs:
        skip = None if job.name in refused or job.name in filtered else skips.get(job.name)
        if skip:
            why = f"Skipped by {skip.by} with {skip.label}."
            attempts.cancel_open(job, why)
            _move(job, State.SKIPPED, why, Cause.LABEL)
            job.skipped_by = skip.by
        elif job.cause == Cause.LABEL:
            _move(job, State.WAITING)
            run.cancellation = None
    advance(session, run)
    return refused


def cancel(session: Session, run: Run, why: str) -> list[Job]:
    """Cancels and returns the unfinished jobs. Baseline runs that serve this run end too."""
    stopped = [job for job in run.jobs if job.state in UNFINISHED]
    for job in stopped:
        attempts.cancel_open(job, why)
        _move(job, State.CANCELLED, why)
    if run.state in UNFINISHED:
        run.cancellation = why
        advance(session, run)
    serving = select(Run.id).where(Run.parent_id == run.id, Run.state.in_(UNFINISHED))
    for baseline_id in session.scalars(serving).all():
        cancel(session, lock_run(session, baseline_id), why)
    return stopped


def cancel_jobs(session: Session, run: Run, jobs: Iterable[Job], why: str) -> list[Job]:
    """Cancels and returns those that are unfinished. The jobs that need them are blocked."""
    stopped = [job for job in jobs if job.state in UNFINISHED]
    for job in stopped:
        attempts.cancel_open(job, why)
        _move(job, State.CANCELLED, why)
    if stopped:
        advance(session, run)
    return stopped


def rerun(
    session: Session,
    run: Run,
    jobs: Iterable[Job],
    by: str,
    plans: Mapping[str, AttemptPlan] | None = None,
) -> list[Job]:
    """Runs finished jobs again on the same inputs, with any need that failed or expired.

    Skipped and unfinished jobs are left alone. Returns the jobs that will run. A job's entry in
    `plans` is dropped if something it needs is rebuilt, since its earlier results no longer count.
    """
    by_name = {job.name: job for job in run.jobs}
    again = [job for job in jobs if job.state not in (*UNFINISHED, State.SKIPPED)]
    for job in again:  # Grows as needs are added.
        for need in job.all_needs():
            if need not in again and (rules.went_wrong(need) or need.cause == Cause.EXPIRED):
                again.append(need)
    if not again:
        return []
    for job in again:
        _move(job, State.WAITING)
    for job in again:
        rebuilt = any(by_name[name].state in UNFINISHED for name in job.needs)
        plan = WHOLE_JOB if rebuilt else (plans or {}).get(job.name, WHOLE_JOB)
        job.next_plan = replace(plan, requested_by=by)
    run.cancellation = None
    advance(session, run)
    return again


def begin(session: Session, attempt: Attempt) -> None:
    """A worker has claimed it."""
    attempt.state = State.RUNNING
    attempt.started_at = clock.now()
    job = attempt.job
    _move(job, State.RUNNING, "" if job.cause == Cause.NO_WORKER else job.detail)
    _note_change(session, job.run, [job])  # No other job can move for it, so none is read.


def settle(
    session: Session,
    job: Job,
    state: State,
    *,
    verdict: Verdict | None = None,
    excused: bool = False,
    detail: str = "",
    cause: Cause | None = None,
    lost: lost_tests.LostTests | None = None,
) -> None:
    """Gives a job whose attempt has ended its final state."""
    _move(job, state, detail, cause)
    job.verdict, job.excused, job.lost_tests = verdict, excused, lost
    advance(session, job.run)


def queue_attempt(session: Session, job: Job, plan: AttemptPlan, detail: str = "") -> Attempt:
    """Retries or confirms a job whose attempt has ended."""
    attempt = attempts.enqueue(session, job, plan)
    _move(job, State.QUEUED, detail)
    advance(session, job.run)
    return attempt


def await_evidence(session: Session, job: Job, detail: str) -> None:
    """Keeps a job pending until `settle` or `queue_attempt`."""
    _move(job, State.WAITING, detail, Cause.EVIDENCE)
    advance(session, job.run)


def advance(session: Session, run: Run) -> None:
    """Queues what is ready, blocks what cannot run, and marks the run to be reported."""
    by_name = {job.name: job for job in run.jobs}
    moved = not run.hold
    while moved:
        moves = [_advance_job(session, job, [by_name[n] for n in job.needs]) for job in run.jobs]
        moved = any(moves)
    lost = [job.lost_tests for job in run.jobs if job.lost_tests and job.required]
    condition = lost_tests.condition(lost, run.approved_by, run.accepted_lost_tests)
    run.conditions = [*_given_conditions(run), *filter(None, [condition])]
    _note_change(session, run, run.jobs)


def _note_change(session: Session, run: Run, deciding: Sequence[Job]) -> None:
    run.state = rules.run_state(
        deciding, problem=bool(run.problem), held=bool(run.hold), cancelled=bool(run.cancellation)
    )
    mark_changed(session, run)
    run.finished_at = None if run.state in UNFINISHED else run.finished_at or run.updated_at
    session.flush()


def mark_changed(session: Session, run: Run) -> None:
    """Has it reported again. That is enough where only words have changed."""
    run.updated_at = clock.now()
    run.unreported = run.event not in (Event.BASELINE, Event.MANUAL)
    announce(session, RUN_CHANGED)


def _advance_job(session: Session, job: Job, needs: list[Job]) -> bool:
    blockers = [need.name for need in needs if rules.went_wrong(need)]
    if job.cause == Cause.BLOCKED and not blockers:
        _move(job, State.WAITING)
        return True
    if job.state != State.WAITING or job.cause == Cause.EVIDENCE:
        return False
    if blockers:
        _move(job, State.CANCELLED, f"Blocked: {', '.join(blockers)} did not pass.", Cause.BLOCKED)
        return True
    if job.inputs_key is None and "inputs" in job.spec:
        if job.cause != Cause.INPUTS:
            _move(job, State.WAITING, "Pinning its inputs.", Cause.INPUTS)
            announce(session, INPUTS_WANTED)
        return False
    if job.cause == Cause.INPUTS:
        _move(job, State.WAITING)
    if any(need.state in UNFINISHED for need in needs):
        return False
    attempts.enqueue(session, job, job.next_plan or WHOLE_JOB)
    job.next_plan = None
    _move(job, State.QUEUED)
    return True


def _move(job: Job, state: State, detail: str = "", cause: Cause | None = None) -> None:
    job.state, job.detail, job.cause = state, detail, cause
    job.verdict, job.excused, job.skipped_by, job.lost_tests = None, False, None, None
