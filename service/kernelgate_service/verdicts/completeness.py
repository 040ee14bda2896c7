"""Whether failed tests account for all that went wrong in a job.

A flaw is what they do not account for, and nothing excuses it. A gap is what they may be hiding:
a run without them shows what is there.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import select

from kernelgate_service.results.cases import FAILING
from kernelgate_service.results.sheets import sets_of
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.states import BRANCH_EVENTS, Event, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.prose import some

# As a shell reports SIGHUP to SIGTERM. Some runners exit with their count of failures instead.
_KILLED = range(129, 144)
_EXITS_CONSULTED = 20


class _Exit(NamedTuple):
    """How a run with failed tests ended."""

    code: int | None
    failed: frozenset[str]

    @property
    def counts_them(self) -> bool:
        return self.code == len(self.failed) % 256


def failed_in(evidence: Evidence, results: ResultSet | None) -> frozenset[str]:
    return frozenset(evidence.sheet(results).having(FAILING) if results and results.failing else ())


def was_killed(evidence: Evidence, attempt: Attempt) -> bool:
    code, failed = attempt.exit_code or 0, failed_in(evidence, evidence.sets.get(attempt.id))
    return attempt.outcome == "timed_out" or code < 0 or (code in _KILLED and code != len(failed))


def flaw(evidence: Evidence, attempt: Attempt) -> str | None:
    """What went wrong in an attempt that no failed test accounts for."""
    results = evidence.sets.get(attempt.id)
    if attempt.outcome == "timed_out":
        return _sentence(attempt.message) or "It timed out."
    failed, said = failed_in(evidence, results), []
    if attempt.outcome == "failed" and not failed:
        said.append(_sentence(attempt.message) or f"It exited with {attempt.exit_code}.")
        if results and not results.problems:
            said.append("No test in its report failed.")
    elif was_killed(evidence, attempt):
        code = attempt.exit_code
        said.append(f"It was killed (exit code {code}), so its report may be incomplete.")
    # A narrowed round rightly writes no report for a runner that has none of its tests.
    wanted = attempt.only_tests is None or results is None
    if attempt.missing_reports and wanted and not (failed and attempt.outcome == "failed"):
        said.append(_no_report(attempt))
    if said and attempt.without_tests and results and results.trimmed:
        said.insert(0, "It ran again without its excused failures, and still failed.")
    return " ".join([*said, *(results.problems[:3] if results else [])]) or None


def _no_report(attempt: Attempt) -> str:
    return f"It wrote no report at {', '.join(attempt.missing_reports[:5])}."


def _sentence(text: str) -> str:
    text = text.strip()
    return text and f"{text[0].upper()}{text[1:].removesuffix('.')}."


def last_whole(evidence: Evidence) -> Attempt | None:
    return next((attempt for attempt in reversed(evidence.attempts) if attempt.is_whole), None)


def full_runs(evidence: Evidence) -> list[Attempt]:
    """Of the whole job, or of all but its excused tests, since a person last asked for one."""
    asked = [a.id for a in evidence.job.attempts if a.requested_by and a.is_whole]
    return [
        attempt
        for attempt in evidence.attempts
        if attempt.id >= max(asked, default=0)
        and (attempt.only_tests is None or evidence.ran_whole(attempt))
    ]


def first_flaw(evidence: Evidence) -> tuple[Attempt, str] | None:
    """A later round that goes well does not take one back."""
    flaws = ((attempt, flaw(evidence, attempt)) for attempt in full_runs(evidence))
    return next(((attempt, why) for attempt, why in flaws if why), None)


def is_clean(evidence: Evidence, attempt: Attempt) -> bool:
    return attempt.outcome == "passed" and not failed_in(evidence, evidence.sets.get(attempt.id))


def odd_exit(evidence: Evidence) -> tuple[Attempt, str] | None:
    """An exit code that the base does not give, though the same tests fail there."""
    for attempt, here in _failing_exits(evidence):
        same = [each for each in _exits_on_base(evidence) if each.failed >= here.failed]
        if same and not _accounts(same, here):
            why = f"It exited with {here.code}, which {evidence.base_name} does not"
            return attempt, f"{why} with the same failures. {_sentence(attempt.message)}".strip()
    return None


def unusual_exits(evidence: Evidence) -> list[Attempt]:
    """Those whose exit code is not what other failures have given."""
    return [
        attempt
        for attempt, here in _failing_exits(evidence)
        if not here.counts_them and (usual := _usual_exits(evidence)) and not _accounts(usual, here)
    ]


def _failing_exits(evidence: Evidence) -> Iterator[tuple[Attempt, _Exit]]:
    for attempt in full_runs(evidence):
        failed = failed_in(evidence, evidence.sets.get(attempt.id))
        if failed and attempt.outcome == "failed":
            yield attempt, _Exit(attempt.exit_code, failed)


def _accounts(others: Sequence[_Exit], here: _Exit) -> bool:
    if any(other.code == here.code for other in others):
        return True
    most = max(len(other.failed) for other in others)
    # One failure and exit code 1 do not show that a runner counts.
    return here.counts_them and most > 1 and all(other.counts_them for other in others)


def _exits_on_base(evidence: Evidence) -> list[_Exit]:
    failing = [results for results in evidence.base_sets if results.failing]
    return _exits(evidence, [s for s in failing if s.whole or s.trimmed] or failing)


def _usual_exits(evidence: Evidence) -> list[_Exit]:
    """What failed tests make these commands exit with: on the base, or else on the branch."""
    if found := _exits_on_base(evidence):
        return found
    query = (
        select(ResultSet)
        .join(Run, Run.id == ResultSet.run_id)
        .where(ResultSet.series_id == evidence.series_id, ResultSet.failing > 0, ResultSet.whole)
        .where(ResultSet.invalidated.is_(False), Run.event.in_((*BRANCH_EVENTS, Event.BASELINE)))
        .where(Run.id != evidence.run.id)
        .order_by(ResultSet.attempt_id.desc())
        .limit(_EXITS_CONSULTED)
    )
    return _exits(evidence, evidence.session.scalars(query).all())


def _exits(evidence: Evidence, sets: Sequence[ResultSet]) -> list[_Exit]:
    by_id = {results.attempt_id: results for results in sets[-_EXITS_CONSULTED:]}
    query = select(Attempt.id, Attempt.exit_code, Job.spec).join(Attempt.job)
    rows = evidence.session.execute(query.where(Attempt.id.in_(by_id))) if by_id else ()
    return [
        _Exit(code, failed)
        for attempt_id, code, spec in rows
        if spec.get("run") == evidence.job.spec.get("run")
        and (failed := failed_in(evidence, by_id[attempt_id]))
    ]


def gap(evidence: Evidence) -> str | None:
    """What the failed tests may be hiding, unless some run of the job shows that they are not."""
    runs = full_runs(evidence)
    if not runs or any(is_clean(evidence, attempt) for attempt in runs):
        return None
    gaps = [_gap_in(evidence, attempt) for attempt in runs]
    if all(gaps):
        return gaps[-1]
    if beside_a_bad_exit(evidence):
        return "It exited with an error in a round in which no test failed."
    return None


def beside_a_bad_exit(evidence: Evidence) -> set[str]:
    """Tests that passed in a narrowed round that failed all the same, as from a leak in them."""
    rounds = (a for a in evidence.recent if a.only_tests is not None and a.outcome == "failed")
    sets = (evidence.sets.get(attempt.id) for attempt in rounds)
    return {name for s in sets if s and not s.failing for name in evidence.trials_in(s)}


def _gap_in(evidence: Evidence, attempt: Attempt) -> str | None:
    results, step = evidence.sets.get(attempt.id), attempt.failed_step
    if results is None or attempt.outcome == "passed":
        return None
    if step and step.not_run:
        return _sentence(attempt.message) or f"The steps after `{step.name}` did not run."
    if attempt.missing_reports:
        return _no_report(attempt)
    if step and step.earlier_reports:
        failing = {path for path, file in (results.files or {}).items() if file.failed}
        if failing and failing <= set(step.earlier_reports):
            return f"{_sentence(attempt.message)} Its failed tests are an earlier step's."
    here = _Exit(attempt.exit_code, failed_in(evidence, results))
    usual = _usual_exits(evidence)
    if not (_accounts(usual, here) if usual else here.code == 1):
        return f"It exited with {here.code}, and nothing shows that its failed tests are why."
    return None


def known_to_stop(evidence: Evidence) -> str | None:
    """Each run ended at a failure, and leaving that test out let it get further."""
    sets = [s for a in full_runs(evidence) if (s := evidence.sets.get(a.id))]
    if len(sets) < 2 or not all(results.stopped for results in sets) or not sets[-1].trimmed:
        return None
    last = failed_in(evidence, sets[-1])
    if any(evidence.sheet(earlier).statuses(last) for earlier in sets[:-1]):
        return None
    return f"Its runner stops at a failure, and the tests after {some(sorted(last))} did not run."


def narrowing_works(evidence: Evidence) -> bool:
    """False once a narrowed round broke, or left out a test that it was asked for."""
    for attempt in evidence.recent:
        if attempt.only_tests is not None:
            results = evidence.sets.get(attempt.id)
            if results is None or flaw(evidence, attempt):
                return False
            asked = evidence.first_failed.keys() & attempt.only_tests
            ran = asked & evidence.trials_in(results).keys()
            if asked - ran and not (ran and results.stopped):
                return False
    return True


def cannot_repeat(evidence: Evidence) -> bool:
    """A failed test was missing even from runs of the whole job, as when names are random."""
    rounds = [
        a for a in evidence.recent if a.round and a.only_tests is None and a.id in evidence.sets
    ]
    once = [name for name, trials in evidence.head_trials.items() if len(trials) == 1]
    for name in once if rounds else ():
        missed = [
            evidence.sets[attempt.id].stopped
            for attempt in rounds
            if attempt.id > evidence.first_failed[name].attempt_id
            and name not in (attempt.without_tests or ())
        ]
        if not all(missed) or len(missed) > 2:  # A runner may have stopped short of it.
            return True
    return False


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
            own_baseline = Job.id.in_([each.id for each in evidence.baselines])
            query = query.where((Job.inputs_key == job.inputs_key) | own_baseline)
    return evidence.session.scalar(query)


def broken_base(evidence: Evidence, here: Attempt) -> Job | None:
    """The same job on the base, if that too last failed with no test to show for it."""
    other = job_on_base(evidence)
    if other is None or other.state != State.FAILED or not other.attempts:
        return None
    there = other.attempts[-1]
    ends = [(each.outcome, each.exit_code, each.without_tests) for each in (there, here)]
    failing = any(
        s.failing for s in sets_of(evidence.session, other.id) if s.attempt_id == there.id
    )
    return other if there.only_tests is None and ends[0] == ends[1] and not failing else None
