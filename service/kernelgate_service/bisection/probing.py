"""Running each search's probes, on workers that have nothing else to do."""

from collections.abc import Sequence

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from kernelgate_service.bisection import telling
from kernelgate_service.bisection.search import Found, Probe, Try, step
from kernelgate_service.bisection.tables import SEARCHING, Bisection
from kernelgate_service.context import Service
from kernelgate_service.repositories.mirror import GitError
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.attempts import AttemptPlan
from kernelgate_service.runs.states import IDLE_PRIORITY, UNFINISHED, State
from kernelgate_service.runs.tables import Job, Run
from kernelgate_service.verdicts import controls
from kernelgate_service.verdicts.dossier import read_trials

_MOST_STEPS = 100


def advance_searches(service: Service) -> bool:
    due = (
        select(Bisection.job_id)
        .outerjoin(Run, Run.id == Bisection.control_run_id)
        .where(Bisection.state == SEARCHING, or_(Run.id.is_(None), Run.state.not_in(UNFINISHED)))
    )
    with service.database.read() as session:
        job_ids = session.scalars(due).all()
    return controls.step_each(service, job_ids, _advance)


def _advance(service: Service, job_id: int) -> bool:
    with service.database.read() as session:
        job, search = session.get_one(Job, job_id), session.get_one(Bisection, job_id)
        run_id, probes = job.run_id, dict(search.probes)
        if search.control_run_id and (control := session.get(Run, search.control_run_id)):
            probes[control.sha] = probes.get(control.sha, "") + _probed(session, search, control)
        outcome = _next(service, job, search, probes)
        pr_hint = None
        if isinstance(outcome, Found) and len(outcome.suspects) == 1:
            pr_hint = telling.number_in_subject(service, job.run.repository, outcome.suspects[0])
    with service.database.write() as session:
        lifecycle.lock_run(session, run_id)
        job, search = session.get_one(Job, job_id), session.get_one(Bisection, job_id)
        search.probes, search.control_run_id = probes, None
        if isinstance(outcome, controls.Control):
            return _start(session, job, search, outcome)
        telling.tell(service, session, job, search, outcome, pr_hint)
    return True


def _next(
    service: Service, job: Job, search: Bisection, probes: dict[str, str]
) -> controls.Control | Found | str:
    """A string says why the search cannot go on. Marks in `probes` what has no such job."""
    if search.good == job.run.sha:
        return Found([])
    try:
        commits = _commits(service, job.run, search.good)
    except GitError as error:
        return str(error)
    for _ in range(_MOST_STEPS - search.steps):
        outcome = step(commits, probes, search.streak, good_first=bool(search.version_changes))
        if not isinstance(outcome, Try):
            return outcome
        try:
            return controls.as_configured(service, job, outcome.commit)
        except controls.NoControl:
            probes[outcome.commit] = probes.get(outcome.commit, "") + Probe.UNTESTABLE * 2
    return f"{_MOST_STEPS} probes did not agree"


def _commits(service: Service, run: Run, good: str) -> Sequence[str]:
    mirror = service.mirror(run.repository)
    if not mirror.is_ancestor(good, run.sha):
        raise GitError(f"the last good commit, {good[:7]}, is no longer on the branch")
    listed = mirror.git("rev-list", "--first-parent", "--reverse", f"{good}..{run.sha}", "--")
    return [good, *listed.split()]


def _start(session: Session, job: Job, search: Bisection, control: controls.Control) -> bool:
    # A runner may refuse a test that this commit does not have yet.
    whole = search.in_company or search.probes.get(control.commit, "").endswith(Probe.UNTESTABLE)
    plan = AttemptPlan(only_tests=None if whole or not search.test else [search.test])
    run_id = search.control_runs.get(control.commit)
    if not (run_id and controls.next_round(session, run_id, job.name, plan)):
        title = f"Bisecting {job.name} of run {job.run_id}"
        run = controls.start_control(session, job, control, plan, title, IDLE_PRIORITY)
        if run is None:
            return False
        run_id = run.id
    search.control_runs = {**search.control_runs, control.commit: run_id}
    search.control_run_id, search.steps = run_id, search.steps + 1
    return True


def _probed(session: Session, search: Bisection, control: Run) -> str:
    job = control.jobs[-1]
    if control.cancellation:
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
