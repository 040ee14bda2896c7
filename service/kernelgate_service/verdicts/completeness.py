"""Whether failed tests account for all that went wrong in a job. If not, nothing excuses it."""

from sqlalchemy import select

from kernelgate_service.results.cases import FAILING
from kernelgate_service.results.sheets import sets_of
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.states import BRANCH_EVENTS, Event, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts.evidence import Evidence

# As a shell reports SIGHUP to SIGTERM. Some runners exit with their count of failures instead.
_KILLED = range(129, 144)


def flaw(evidence: Evidence, attempt: Attempt) -> str | None:
    """What went wrong in an attempt that no failed test accounts for."""
    results, code = evidence.sets.get(attempt.id), attempt.exit_code or 0
    if attempt.outcome == "timed_out":
        return _sentence(attempt.message) or "It timed out."
    failed = int(evidence.sheet(results).mask(FAILING).sum()) if results else 0
    said = []
    if attempt.outcome == "failed" and not failed:
        said.append(_sentence(attempt.message) or f"It exited with {attempt.exit_code}.")
        if results and not results.problems:
            said.append("No test in its report failed.")
    elif code < 0 or (code in _KILLED and code != failed):
        said.append(f"It was killed (exit code {code}), so its report may be incomplete.")
    # A narrowed round rightly writes no report for a runner that has none of its tests.
    if attempt.missing_reports and (attempt.only_tests is None or results is None):
        said.append(f"It wrote no report at {', '.join(attempt.missing_reports[:5])}.")
    return " ".join([*said, *(results.problems[:3] if results else [])]) or None


def _sentence(text: str) -> str:
    text = text.strip()
    return text and f"{text[0].upper()}{text[1:].removesuffix('.')}."


def last_whole(evidence: Evidence) -> Attempt | None:
    return next((a for a in reversed(evidence.attempts) if a.only_tests is None), None)


def narrowing_works(evidence: Evidence) -> bool:
    """False once a narrowed round broke, or left out a test that it was asked for."""
    for attempt in evidence.recent:
        if attempt.only_tests is not None:
            results = evidence.sets.get(attempt.id)
            if results is None or flaw(evidence, attempt):
                return False
            asked = evidence.first_failed.keys() & attempt.only_tests
            if asked - evidence.trials_in(results).keys():
                return False
    return True


def cannot_repeat(evidence: Evidence) -> bool:
    """A failed test was missing even from a run of the whole job, as when names are random."""
    last = evidence.attempts[-1]
    results = evidence.sets.get(last.id) if last.round and last.only_tests is None else None
    if results is None:
        return False
    missing = evidence.first_failed.keys() - evidence.trials_in(results).keys()
    trials = evidence.trials(evidence.head_sets) if missing else {}
    return any(len(trials[name]) == 1 for name in missing)


def odd_exit(evidence: Evidence, whole: Attempt) -> str | None:
    """Old failures do not account for an exit code that the base never gave with them."""
    results = evidence.sets.get(whole.id)
    # Some runners exit with their count of failures.
    if results is None or whole.exit_code in (None, 0, results.failing):
        return None
    failed = [each.attempt_id for each in evidence.base_sets if each.failing]
    codes = set(evidence.session.scalars(select(Attempt.exit_code).where(Attempt.id.in_(failed))))
    if whole.exit_code in codes:
        return None
    return f"It exited with {whole.exit_code}, which {evidence.base_name} does not."


def may_have_stopped_early(evidence: Evidence, results: ResultSet) -> bool:
    """Some runners stop at a failure, and their report does not say so. It is then a short one."""
    usual = evidence.session.scalar(
        select(ResultSet)
        .where(ResultSet.series_id == results.series_id, ResultSet.first, ResultSet.failing == 0)
        .order_by(ResultSet.at.desc())
        .limit(1)
    )
    if usual is None or evidence.job.plan.conform:
        return False
    return len(evidence.sheet(results).codes) < len(evidence.sheet(usual).codes)


def job_on_base(evidence: Evidence) -> Job | None:
    """The same job's latest result there."""
    run, job = evidence.run, evidence.job
    query = (
        select(Job)
        .join(Job.run)
        .where(Run.repository == run.repository, Run.id != run.id, Job.name == job.name)
        .where(Job.state.in_((State.PASSED, State.FAILED)))
        .order_by(Run.id.desc())
        .limit(1)
    )
    if evidence.against == "previous":
        query = query.where(Run.branch == run.branch, Run.event.in_(BRANCH_EVENTS), Run.id < run.id)
    else:
        query = query.where(
            Run.sha == run.base_sha, Run.event.in_((*BRANCH_EVENTS, Event.BASELINE))
        )
        if job.inputs_key:
            own_baseline = Job.id == (evidence.baseline.id if evidence.baseline else None)
            query = query.where((Job.inputs_key == job.inputs_key) | own_baseline)
    return evidence.session.scalar(query)


def broken_base(evidence: Evidence) -> Job | None:
    """The same job on the base, if that too last failed with no test to show for it."""
    job, other = evidence.job, job_on_base(evidence)
    if other is None or other.state != State.FAILED or not other.attempts:
        return None
    there, here = other.attempts[-1], job.attempts[-1]
    alike = there.only_tests is None and (there.outcome, there.exit_code) == (
        here.outcome,
        here.exit_code,
    )
    return (
        other if alike and not any(s.failing for s in sets_of(evidence.session, other.id)) else None
    )
