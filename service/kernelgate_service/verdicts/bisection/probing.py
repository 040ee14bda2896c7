"""Running each search's probes, on workers that have nothing else to do."""

from datetime import timedelta

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session, aliased

from kernelgate_service.context import Service
from kernelgate_service.core.background import step_each
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.pipelines.errors import JobUnavailable
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import IDLE_PRIORITY, UNFINISHED, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.upstreams.errors import Unpinned
from kernelgate_service.verdicts import baselines
from kernelgate_service.verdicts.bisection import rates, reporting
from kernelgate_service.verdicts.bisection.opening import further_back
from kernelgate_service.verdicts.bisection.route import route
from kernelgate_service.verdicts.bisection.search import Found, Probe, step
from kernelgate_service.verdicts.bisection.tables import SEARCHING, Bisection
from kernelgate_service.verdicts.evidence import read_trials

_MOST_STEPS = 100
_MOST_REPEATS = 600
_PROBE = aliased(Run)
_DUE = (
    select(Bisection.job_id)
    .join(Job, Job.id == Bisection.job_id)
    .join(Job.run)
    .outerjoin(_PROBE, _PROBE.id == Bisection.baseline_run_id)
    .where(Bisection.state == SEARCHING, or_(_PROBE.id.is_(None), _PROBE.state.not_in(UNFINISHED)))
)
_DUE_REPOSITORIES = _DUE.with_only_columns(
    Run.repository, func.sum(Bisection.job_id), func.max(_PROBE.updated_at)
).group_by(Run.repository)


def due_repositories(database: Database) -> dict[str, object]:
    return {name: mark for name, *mark in database.execute(_DUE_REPOSITORIES, {})}


def advance_searches(service: Service, repository: str) -> bool:
    with service.database.read() as session:
        job_ids = session.scalars(_DUE.where(Run.repository == repository)).all()
    return step_each(job_ids, lambda job_id: _advance(service, job_id))


def _advance(service: Service, job_id: int) -> bool:
    with service.database.read() as session:
        job, search = session.get_one(Job, job_id), session.get_one(Bisection, job_id)
        run_id, probes = job.run_id, dict(search.probes)
        if search.baseline_run_id and (baseline := session.get(Run, search.baseline_run_id)):
            label = next(key for key, id_ in search.baseline_runs.items() if id_ == baseline.id)
            probes[label] = probes.get(label, "") + _probed(session, search, baseline)
        wavers = any(Probe.PASSED in each and Probe.FAILED in each for each in probes.values())
        turns = bool(search.test and wavers and not search.intermittent)
        outcome = None if turns else _next(service, session, job, search, probes)
    with service.database.write() as session:
        lifecycle.lock_run(session, run_id)
        job, search = session.get_one(Job, job_id), session.get_one(Bisection, job_id)
        search.probes, search.baseline_run_id = probes, None
        if outcome is None:
            _turn_to_rates(session, job, search)
        elif isinstance(outcome, tuple):
            return _start(session, job, search, *outcome)
        else:
            reporting.report(service, session, job, search, outcome)
    return True


def _turn_to_rates(session: Session, job: Job, search: Bisection) -> None:
    """The test has passed and failed on one commit, so the last good run may have been lucky."""
    search.intermittent = True
    if not search.good_inputs and (before := further_back(session, job, job.run_id)):
        search.good = before.run.sha


def _next(
    service: Service, session: Session, job: Job, search: Bisection, probes: dict[str, str]
) -> tuple[str, baselines.Baseline | None] | reporting.Ending:
    """A point's label and, unless it has a run, that; or the end.

    Marks in `probes` what has no such job.
    """
    if search.good == job.run.sha and not search.good_inputs:
        return reporting.Ending()
    try:
        points = {point.label: point for point in route(service, session, job, search)}
    except GitError as error:
        return reporting.Ending(stopped=str(error))
    except Unpinned as error:
        return reporting.Ending(stopped=f"an input {error}")
    hours = service.settings.verdicts.bisect_hours
    if search.intermittent and _device_time(session, search) > timedelta(hours=hours):
        return reporting.Ending(stopped=f"{hours:g} device hours of repeats did not settle it")
    most = _MOST_REPEATS if search.intermittent else _MOST_STEPS
    for _ in range(most - search.steps):
        outcome = (
            rates.step([*points], probes)
            if search.intermittent
            else step([*points], probes, search.streak, good_first=bool(search.version_changes))
        )
        if isinstance(outcome, Found):
            if not outcome.reproducible:
                return reporting.Ending(stopped="the failure did not come back")
            end = reporting.ending(service, job, [points[label] for label in outcome.suspects])
            return reporting.with_rates(end, [*points], probes)
        point = points[outcome.commit]
        if point.label in search.baseline_runs:
            return point.label, None
        try:
            # A test may have been on another shard then.
            shards = [shard.name for shard in (job.shards() if search.test else [job])]
            pins = [*point.pins.values()]
            return point.label, baselines.as_configured(service, job, point.commit, pins, shards)
        except JobUnavailable:
            probes[point.label] = probes.get(point.label, "") + Probe.UNTESTABLE * 2
    return reporting.Ending(stopped=f"{most} probes did not agree")


def _device_time(session: Session, search: Bisection) -> timedelta:
    query = select(Attempt.started_at, Attempt.finished_at)
    spans = session.execute(query.where(Attempt.run_id.in_(search.baseline_runs.values())))
    return sum((end - start for start, end in spans if start and end), timedelta())


def _start(
    session: Session, job: Job, search: Bisection, label: str, baseline: baselines.Baseline | None
) -> bool:
    # A runner may refuse a test that this commit does not have yet.
    whole = search.in_full_suite or Probe.UNTESTABLE in search.probes.get(label, "")
    plan = AttemptPlan(only_tests=None if whole or not search.test else [search.test])
    if baseline is None:
        run_id = search.baseline_runs[label]
        if not baselines.next_round(session, run_id, None, plan):
            search.baseline_runs = {k: v for k, v in search.baseline_runs.items() if k != label}
            return True
    else:
        title = f"Bisecting {job.name} of run {job.run_id}"
        run = baselines.start_baseline(session, job, baseline, plan, title, IDLE_PRIORITY)
        if run is None:
            return False
        run_id = run.id
    search.baseline_runs = {**search.baseline_runs, label: run_id}
    search.baseline_run_id, search.steps = run_id, search.steps + 1
    return True


def _probed(session: Session, search: Bisection, baseline: Run) -> str:
    jobs = baselines.asked_jobs(baseline)
    if baseline.cancellation:
        return ""
    if any(job.state not in (State.PASSED, State.FAILED) for job in jobs):
        return Probe.UNTESTABLE
    if search.test is None:
        return Probe.FAILED if baseline.state == State.FAILED else Probe.PASSED
    last = (
        select(func.max(Attempt.id)).where(Attempt.run_id == baseline.id).group_by(Attempt.job_id)
    )
    mine = ResultSet.attempt_id.in_(last), ResultSet.job_id.in_([job.id for job in jobs])
    sets = session.scalars(select(ResultSet).where(*mine)).all()
    trials = [t for s in sets for t in read_trials(session, s, [search.test]).get(search.test, ())]
    if not trials:  # The commit may not have the test yet.
        sound = len(sets) == len(jobs) and not any(results.problems for results in sets)
        return Probe.PASSED if sound else Probe.UNTESTABLE
    # Failing in some other way, it does not have this fault yet.
    counted = trials if search.intermittent else trials[-1:]
    same = any(trial.failure and trial.failure.loose == search.signature for trial in counted)
    return Probe.FAILED if same else Probe.PASSED
