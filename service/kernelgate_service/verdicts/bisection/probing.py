"""Running each search's probes, on workers that have nothing else to do."""

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.background import step_each
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.pipelines.errors import JobUnavailable
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import IDLE_PRIORITY, UNFINISHED, State
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.upstreams.errors import Unpinned
from kernelgate_service.verdicts import baselines
from kernelgate_service.verdicts.bisection import reporting
from kernelgate_service.verdicts.bisection.route import route
from kernelgate_service.verdicts.bisection.search import Found, Probe, step
from kernelgate_service.verdicts.bisection.tables import SEARCHING, Bisection
from kernelgate_service.verdicts.evidence import read_trials

_MOST_STEPS = 100


def advance_searches(service: Service) -> bool:
    due = (
        select(Bisection.job_id)
        .outerjoin(Run, Run.id == Bisection.baseline_run_id)
        .where(Bisection.state == SEARCHING, or_(Run.id.is_(None), Run.state.not_in(UNFINISHED)))
    )
    with service.database.read() as session:
        job_ids = session.scalars(due).all()
    return step_each(job_ids, lambda job_id: _advance(service, job_id))


def _advance(service: Service, job_id: int) -> bool:
    with service.database.read() as session:
        job, search = session.get_one(Job, job_id), session.get_one(Bisection, job_id)
        run_id, probes = job.run_id, dict(search.probes)
        if search.baseline_run_id and (baseline := session.get(Run, search.baseline_run_id)):
            label = next(key for key, id_ in search.baseline_runs.items() if id_ == baseline.id)
            probes[label] = probes.get(label, "") + _probed(session, search, baseline)
        outcome = _next(service, session, job, search, probes)
    with service.database.write() as session:
        lifecycle.lock_run(session, run_id)
        job, search = session.get_one(Job, job_id), session.get_one(Bisection, job_id)
        search.probes, search.baseline_run_id = probes, None
        if isinstance(outcome, tuple):
            return _start(session, job, search, *outcome)
        reporting.report(service, session, job, search, outcome)
    return True


def _next(
    service: Service, session: Session, job: Job, search: Bisection, probes: dict[str, str]
) -> tuple[str, baselines.Baseline] | reporting.Ending:
    """A point's label and its run, or the end. Marks in `probes` what has no such job."""
    if search.good == job.run.sha and not search.good_inputs:
        return reporting.Ending()
    try:
        points = {point.label: point for point in route(service, session, job, search)}
    except GitError as error:
        return reporting.Ending(stopped=str(error))
    except Unpinned as error:
        return reporting.Ending(stopped=f"an input {error}")
    for _ in range(_MOST_STEPS - search.steps):
        outcome = step([*points], probes, search.streak, good_first=bool(search.version_changes))
        if isinstance(outcome, Found):
            if not outcome.reproducible:
                return reporting.Ending(stopped="the failure did not come back")
            return reporting.ending(service, job, [points[label] for label in outcome.suspects])
        point = points[outcome.commit]
        try:
            pins = [*point.pins.values()]
            return point.label, baselines.as_configured(service, job, point.commit, pins)
        except JobUnavailable:
            probes[point.label] = probes.get(point.label, "") + Probe.UNTESTABLE * 2
    return reporting.Ending(stopped=f"{_MOST_STEPS} probes did not agree")


def _start(
    session: Session, job: Job, search: Bisection, label: str, baseline: baselines.Baseline
) -> bool:
    # A runner may refuse a test that this commit does not have yet.
    whole = search.in_full_suite or search.probes.get(label, "").endswith(Probe.UNTESTABLE)
    plan = AttemptPlan(only_tests=None if whole or not search.test else [search.test])
    run_id = search.baseline_runs.get(label)
    if not (run_id and baselines.next_round(session, run_id, job.name, plan)):
        title = f"Bisecting {job.name} of run {job.run_id}"
        run = baselines.start_baseline(session, job, baseline, plan, title, IDLE_PRIORITY)
        if run is None:
            return False
        run_id = run.id
    search.baseline_runs = {**search.baseline_runs, label: run_id}
    search.baseline_run_id, search.steps = run_id, search.steps + 1
    return True


def _probed(session: Session, search: Bisection, baseline: Run) -> str:
    job = baseline.jobs[-1]
    if baseline.cancellation:
        return ""
    if job.state not in (State.PASSED, State.FAILED):
        return Probe.UNTESTABLE
    if search.test is None:
        return Probe.FAILED if job.state == State.FAILED else Probe.PASSED
    results = session.get(ResultSet, job.attempts[-1].id)
    if results is None:
        return Probe.UNTESTABLE
    trials = read_trials(session, results, [search.test]).get(search.test)
    if trials is None:  # The commit does not have the test yet.
        return Probe.UNTESTABLE if results.problems else Probe.PASSED
    failure = trials[-1].failure
    # Failing in some other way, it does not have this fault yet.
    return Probe.FAILED if failure and failure.loose == search.signature else Probe.PASSED
