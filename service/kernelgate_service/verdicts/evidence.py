"""Everything stored that bears on one job's verdict."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import FAILING, PASSING, Detail
from kernelgate_service.results.sheets import Sheet, details, sets_of
from kernelgate_service.results.storing import series_of
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.fleet.workers import usable_devices
from kernelgate_service.runs.states import BRANCH_EVENTS, Event, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts.facts import Failure, Trial
from kernelgate_service.verdicts.tables import Inquiry, InvalidatedAttempt

_WRONG_VALUES = {"value", "special", "zero-sign", "property", "unstable", "memory"}
_MOST_BASE_SETS = 60

Trials = dict[str, list[Trial]]


def recent_attempts(job: Job) -> list[Attempt]:
    """Since a person last asked for a re-run. Every budget starts again there."""
    start = max((n for n, attempt in enumerate(job.attempts) if attempt.requested_by), default=0)
    return job.attempts[start:]


def invalidated_attempts(session: Session, job: Job) -> dict[int, str]:
    query = select(InvalidatedAttempt.attempt_id, InvalidatedAttempt.why).where(
        InvalidatedAttempt.job_id == job.id
    )
    return dict(session.execute(query.order_by(InvalidatedAttempt.attempt_id)).all())


class Evidence:
    def __init__(self, session: Session, job: Job) -> None:
        self.session, self.job, self.run = session, job, job.run
        self.sets = {results.attempt_id: results for results in sets_of(session, job.id)}
        self.invalidated = invalidated_attempts(session, job) if len(job.attempts) > 1 else {}
        # Those that ran to an end on a sound machine.
        self.attempts = [
            attempt
            for attempt in job.attempts
            if attempt.outcome in ("passed", "failed", "timed_out")
            and attempt.id not in self.invalidated
        ]
        self.since_attempt_id = recent_attempts(job)[0].id
        self.recent = [attempt for attempt in self.attempts if attempt.id >= self.since_attempt_id]
        self._sheets: dict[int, Sheet] = {}
        self._trials: dict[int, Trials] = {}

    def sheet(self, results: ResultSet) -> Sheet:
        if results.attempt_id not in self._sheets:
            self._sheets[results.attempt_id] = Sheet(self.session, results)
        return self._sheets[results.attempt_id]

    @cached_property
    def series_id(self) -> int:
        return next((s.series_id for s in self.sets.values()), 0) or series_of(
            self.session, self.job
        )

    @cached_property
    def usable_cards(self) -> set[str]:
        return usable_devices(self.session)[self.job.pool]

    @cached_property
    def sound_sets(self) -> list[ResultSet]:
        return [results for results in self.sets.values() if not results.invalidated]

    @cached_property
    def head_sets(self) -> list[ResultSet]:
        """A pass on another model or driver clears nothing, while the failing card is at hand."""
        first = next((results for results in self.sound_sets if results.failing), None)
        if first is None or all(s.environment == first.environment for s in self.sound_sets):
            return self.sound_sets
        latest_there = [s for s in self.sound_sets if s.device == first.device][-1]
        if latest_there.environment != first.environment or first.device not in self.usable_cards:
            return self.sound_sets
        return [s for s in self.sound_sets if s.environment == first.environment or s.failing]

    @cached_property
    def first_failed(self) -> dict[str, ResultSet]:
        """Every test that failed, with where it first did."""
        found: dict[str, ResultSet] = {}
        for results in self.head_sets:
            names = self.sheet(results).having(FAILING)
            if len(names) < results.failing:
                names += [
                    n for n, detail in details(self.session, results).items() if detail.retried
                ]
            for name in names:
                found.setdefault(name, results)
        return found

    @cached_property
    def against(self) -> Literal["base", "previous", "nothing"]:
        if self.run.event in BRANCH_EVENTS:
            return "previous"
        return "base" if self.run.base_sha else "nothing"

    @cached_property
    def previous(self) -> ResultSet | None:
        """On a branch, the job's latest earlier result."""
        return self.session.scalar(
            select(ResultSet)
            .join(Run, Run.id == ResultSet.run_id)
            .where(Run.repository == self.run.repository, Run.branch == self.run.branch)
            .where(Run.event.in_(BRANCH_EVENTS), Run.id < self.run.id)
            .where(ResultSet.series_id == self.series_id, ResultSet.invalidated.is_(False))
            .order_by(ResultSet.attempt_id.desc())
            .limit(1)
        )

    @cached_property
    def last_pass(self) -> Attempt | None:
        """Of this job on the run's branch."""
        run = self.run
        return self.session.scalar(
            select(Attempt)
            .join(Attempt.job)
            .join(Job.run)
            .where(Run.repository == run.repository, Run.branch == run.branch, Run.id < run.id)
            .where(Run.event.in_(BRANCH_EVENTS), Job.name == self.job.name)
            .where(Job.state == State.PASSED)
            .order_by(Run.id.desc(), Attempt.id.desc())
            .limit(1)
        )

    @cached_property
    def before(self) -> Attempt | None:
        """On a branch, the attempt that this job's failures are new against."""
        if not self.first_failed:
            return self.last_pass
        return self.session.get(Attempt, self.previous.attempt_id) if self.previous else None

    @cached_property
    def base_commit(self) -> str | None:
        if self.against == "previous":
            return self.previous.commit if self.previous else None
        return self.run.base_sha

    @cached_property
    def base_name(self) -> str:
        what = "the previous run" if self.against == "previous" else "the base"
        return f"{what} ({self.base_commit[:7]})" if self.base_commit else what

    @cached_property
    def inquiry(self) -> Inquiry | None:
        inquiry = self.session.get(Inquiry, self.job.id)
        return inquiry if inquiry and inquiry.since_attempt_id == self.since_attempt_id else None

    @cached_property
    def baseline(self) -> Job | None:
        """This job's counterpart in its own baseline run."""
        if not (self.inquiry and self.inquiry.baseline_run_id):
            return None
        same = select(Job).filter_by(run_id=self.inquiry.baseline_run_id, name=self.job.name)
        return self.session.scalar(same)

    @cached_property
    def baseline_sets(self) -> list[ResultSet]:
        found = sets_of(self.session, self.baseline.id) if self.baseline else []
        return [results for results in found if not results.invalidated]

    @cached_property
    def base_sets(self) -> list[ResultSet]:
        """Results of the base's code on the same kind of device, oldest first."""
        if self.against == "previous":
            found = sets_of(self.session, self.previous.job_id) if self.previous else []
            return [results for results in found if not results.invalidated]
        if self.base_commit is None:
            return []
        query = (
            select(ResultSet)
            .join(Run, Run.id == ResultSet.run_id)
            .where(ResultSet.series_id == self.series_id, ResultSet.commit == self.base_commit)
            .where(
                ResultSet.invalidated.is_(False), Run.event.in_((*BRANCH_EVENTS, Event.BASELINE))
            )
            .order_by(ResultSet.whole.desc(), ResultSet.attempt_id.desc())
            .limit(_MOST_BASE_SETS)
        )
        if self.job.inputs_key:  # With other inputs it was other code.
            same_inputs = Job.inputs_key == self.job.inputs_key
            query = query.join(Job, Job.id == ResultSet.job_id).where(same_inputs)
        environments = {results.environment for results in self.head_sets}
        cards = {results.device for results in self.head_sets}
        found = [s for s in self.session.scalars(query) if s.environment in environments]
        found += [
            s for s in self.baseline_sets if s.environment in environments or s.device in cards
        ]
        return sorted(set(found), key=lambda results: results.attempt_id)

    def absent_on_base(self, name: str) -> bool:
        """For a name with no result there: was the base really asked?"""
        return self._branch_ran_everything or self.baseline_was_asked(name)

    def baseline_was_asked(self, name: str) -> bool:
        return self._asked_of_baseline is None or name in self._asked_of_baseline

    @cached_property
    def _branch_ran_everything(self) -> bool:
        # Another run's baseline may have had fewer ops selected, and a failure may end a run early.
        wholes = [s for s in self.base_sets if s.whole and not s.problems and not s.failing]
        return any(self.session.get_one(Run, s.run_id).event != Event.BASELINE for s in wholes)

    @cached_property
    def _asked_of_baseline(self) -> set[str] | None:
        """None: everything."""
        counted = {results.attempt_id for results in self.base_sets}
        lists = (
            [a.only_tests for a in self.baseline.attempts if a.id in counted]
            if self.baseline
            else []
        )
        return None if None in lists else {name for names in lists for name in names or ()}

    def trials(self, sets: Sequence[ResultSet]) -> Trials:
        """Of every test that failed in this job."""
        merged: Trials = {name: [] for name in self.first_failed}
        for results in sets:
            for name, trials in self.trials_in(results).items():
                merged[name] += trials
        return merged

    def trials_in(self, results: ResultSet) -> Trials:
        if results.attempt_id not in self._trials:
            recent = results.attempt_id >= self.since_attempt_id
            found = read_trials(self.session, results, self.first_failed, recent)
            self._trials[results.attempt_id] = found
        return self._trials[results.attempt_id]


def read_trials(
    session: Session, results: ResultSet, names: Collection[str], recent: bool = True
) -> Trials:
    """Leaves out a test that did not run there."""
    statuses = Sheet(session, results).statuses(names)
    described = details(session, results, statuses) if results.failing else {}
    passed = Trial(None, results.whole, recent, results.run_id)
    found = {}
    for name, status in statuses.items():
        detail = described.get(name)
        if status in FAILING:
            found[name] = [passed._replace(failure=_failure(detail or Detail()))]
        elif detail and detail.retried:
            found[name] = [passed._replace(failure=_failure(detail)), passed]
        elif status in PASSING:
            found[name] = [passed]
    return found


def _failure(detail: Detail) -> Failure:
    return Failure(detail.exact, detail.loose, detail.error_ulps, detail.failure in _WRONG_VALUES)
