"""Everything stored that bears on one job's verdict."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.cases import FAILING, PASSING, Detail
from kernelgate_service.results.sheets import Sheet, details, sets_of
from kernelgate_service.results.storing import series_of
from kernelgate_service.results.tables import JobResults, ResultSet
from kernelgate_service.runs.fleet.workers import usable_devices
from kernelgate_service.runs.states import BRANCH_EVENTS, State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.verdicts import base_results, earlier_runs
from kernelgate_service.verdicts.base_results import Stored
from kernelgate_service.verdicts.facts import Trial
from kernelgate_service.verdicts.severity import failure_of
from kernelgate_service.verdicts.tables import Inquiry, InvalidatedAttempt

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

    def tally(self) -> str:
        """Its tests' latest results, as a sentence."""
        latest = self.session.get(JobResults, self.job.id) if self.sets else None
        counts = [f"{n:,} {status}" for status, n in latest.counts.items()] if latest else []
        return f"{', '.join(counts)}." if counts else ""

    def ran_whole(self, attempt: Attempt) -> bool:
        """It was asked to run everything, or did so all the same."""
        results = self.sets.get(attempt.id)
        return attempt.is_whole or bool(results and results.whole)

    @cached_property
    def earlier_jobs(self) -> list[Job]:
        return earlier_runs.earlier_jobs(self.session, self.job)

    @cached_property
    def _carried(self) -> set[str]:
        """The tests of this shard that an earlier run held against the same change."""
        blamed = earlier_runs.blamed_tests(self.session, self.earlier_jobs)
        names = set().union(*blamed.values())
        return {
            name
            for results in (self.sound_sets if names else ())
            for name, status in self.sheet(results).statuses(names).items()
            if status in FAILING or status in PASSING
        }

    @cached_property
    def head_sets(self) -> list[ResultSet]:
        """The change's results, oldest first, with an earlier run's where they bear on a test.

        A pass on another model or driver clears nothing, while the failing card is at hand.
        """
        earlier = [
            results
            for job in (self.earlier_jobs if self._carried else ())
            for results in sets_of(self.session, job.id)
            if not results.invalidated
        ]
        every = [*earlier, *self.sound_sets]
        first = next((results for results in every if results.failing), None)
        if first is None or all(s.environment == first.environment for s in every):
            return every
        if not self._at_hand(first, every):
            return every
        return [s for s in every if s.environment == first.environment or s.failing]

    def _at_hand(self, results: ResultSet, later: Sequence[ResultSet]) -> bool:
        """Its card is still there, and is still the same model with the same driver."""
        latest = [s for s in (results, *later) if s.device == results.device][-1]
        return latest.environment == results.environment and results.device in self.usable_cards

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
                if results.job_id == self.job.id or name in self._carried:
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
        own = [each.results for each in self._stored if each.shard == self.job.name]
        return max(own or self.base_sets, key=lambda results: results.attempt_id, default=None)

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
    def baselines(self) -> list[Job]:
        """The counterparts of this job and of its other shards, in its own baseline runs."""
        if not (self.inquiry and self.inquiry.run_ids):
            return []
        query = select(Job).where(Job.run_id.in_(self.inquiry.run_ids)).order_by(Job.id)
        name = self.job.plan.unsharded_name
        return [job for job in self.session.scalars(query) if job.plan.unsharded_name == name]

    @cached_property
    def baseline_sets(self) -> list[ResultSet]:
        found = (results for job in self.baselines for results in sets_of(self.session, job.id))
        return sorted((s for s in found if not s.invalidated), key=lambda s: s.attempt_id)

    @cached_property
    def _stored(self) -> list[Stored]:
        if self.against == "previous":
            return base_results.of_previous_run(self.session, self.job, self.series_id)
        if self.run.base_sha is None:
            return []
        found = base_results.of_commit(self.session, self.job, self.series_id, self.run.base_sha)
        environments = {results.environment for results in (*self.head_sets, *self.sound_sets)}
        cards = {results.device for results in self.head_sets}
        like = {s.results.attempt_id: s for s in found if s.results.environment in environments}
        names = {job.id: job.name for job in self.baselines}
        for results in self.baseline_sets:
            if results.environment in environments or results.device in cards:
                like[results.attempt_id] = Stored(results, names[results.job_id], False)
        return list(like.values())

    @cached_property
    def base_sets(self) -> list[ResultSet]:
        """Results of the base's code on the same kind of device, on any shard, oldest first."""
        return sorted((each.results for each in self._stored), key=lambda s: s.attempt_id)

    @cached_property
    def base_reports(self) -> list[ResultSet]:
        """The base's runs of the whole of this shard, oldest first.

        Where the base had other shards than the job has now, the first answers for those.
        """
        shards = [job.name for job in self.job.shards()]
        mine = {
            each.results.attempt_id
            for each in self._stored
            if each.shard == self.job.name
            or (each.shard not in shards and shards[0] == self.job.name)
        }
        return [s for s in self.base_sets if s.attempt_id in mine and (s.whole or s.trimmed)]

    def shards_to_ask(self, name: str) -> list[str]:
        """Where the base has this test, or else where it may."""
        for each in reversed(self._stored):
            # A baseline run follows this run's plan of shards, which a branch's run may not have.
            same_plan = not (each.on_branch and self.job.plan.conform)
            if same_plan and self.sheet(each.results).statuses([name]):
                return [each.shard]
        unasked = [shard for shard in self._base_shards if not self._was_asked(shard, name)]
        return [self.job.name] if self.job.name in unasked or not unasked else unasked

    @cached_property
    def _base_shards(self) -> list[str]:
        own = [shard.name for shard in self.job.shards()]
        return list({job.name for job in self.baselines if job.name not in own}) or own

    def is_other_shard(self, job: Job) -> bool:
        return any(shard.name == job.name for shard in self.job.shards() if shard is not self.job)

    def absent_on_base(self, name: str) -> bool:
        """For a name with no result there: was the base really asked?"""
        return all(
            shard in self._ran_everything or self._was_asked(shard, name)
            for shard in self._base_shards
        )

    def baseline_was_asked(self, name: str) -> bool:
        return all(self._was_asked(shard, name) for shard in self._base_shards)

    @cached_property
    def _ran_everything(self) -> set[str]:
        # Another run's baseline may have had fewer ops selected, and a failure may end a run early.
        return {
            shard
            for results, shard, on_branch in self._stored
            if results.whole and not (results.problems or results.failing)
            if on_branch or not self.job.plan.conform
        }

    def _was_asked(self, shard: str, name: str) -> bool:
        """A runner that stopped at a failure may not have got to it, so that takes a second try."""
        asked = [
            results.stopped
            for results, only, without in self._asked.get(shard, ())
            if (only is None or name in only) and name not in without
        ]
        return not all(asked) or len(asked) > 1

    @cached_property
    def _asked(self) -> dict[str, list[tuple[ResultSet, set[str] | None, set[str]]]]:
        counted = {results.attempt_id: results for results in self.base_sets}
        found: dict[str, list[tuple[ResultSet, set[str] | None, set[str]]]] = {}
        for job in self.baselines:
            for attempt in job.attempts:
                if results := counted.get(attempt.id):
                    only = None if attempt.only_tests is None else set(attempt.only_tests)
                    without = set(attempt.without_tests or ())
                    found.setdefault(job.name, []).append((results, only, without))
        return found

    @cached_property
    def head_trials(self) -> Trials:
        """Of every test that failed in this job."""

        def counts(name: str, results: ResultSet) -> bool:
            # A pass with excused failures left out is neither one in isolation nor in the suite.
            same_company = not results.trimmed or name not in reached
            return same_company or any(trial.failure for trial in self.trials_in(results)[name])

        reached = self._reached(self.head_sets)
        return self._merged(self.head_sets, counts)

    @cached_property
    def base_trials(self) -> Trials:
        """Of those tests, on the kind of device where each first failed."""

        @cache
        def like(failed: ResultSet, results: ResultSet) -> bool:
            if self.against == "previous" or results.environment == failed.environment:
                return True
            return results.device == failed.device or not self._at_hand(failed, self.head_sets)

        return self._merged(self.base_sets, lambda name, s: like(self.first_failed[name], s))

    def _reached(self, sets: Sequence[ResultSet]) -> set[str]:
        return {name for results in sets if results.whole for name in self.trials_in(results)}

    def _merged(
        self, sets: Sequence[ResultSet], counts: Callable[[str, ResultSet], bool]
    ) -> Trials:
        """Leaving tests out changes the others' company, but may be the only way to reach some."""
        reached = self._reached(sets)
        merged: Trials = {name: [] for name in self.first_failed}
        for results in sets:
            for name, trials in self.trials_in(results).items():
                if results.trimmed and name not in reached:
                    trials = [trial._replace(in_full_suite=True) for trial in trials]
                if counts(name, results):
                    merged[name] += trials
        return merged

    def trials_in(self, results: ResultSet) -> Trials:
        if results.attempt_id not in self._trials:
            earlier = next((job for job in self.earlier_jobs if job.id == results.job_id), None)
            like = Trial(None, results.whole, results.attempt_id >= self.since_attempt_id)
            names = self.first_failed.keys()
            if earlier:
                like = like._replace(
                    recent=False, differs=earlier_runs.difference(earlier, self.job)
                )
            wanted = names & self._carried if earlier else names
            self._trials[results.attempt_id] = read_trials(self.session, results, wanted, like)
        return self._trials[results.attempt_id]


def read_trials(
    session: Session, results: ResultSet, names: Collection[str], like: Trial | None = None
) -> Trials:
    """Leaves out a test that did not run there."""
    statuses = Sheet(session, results).statuses(names)
    described = details(session, results, statuses) if results.failing else {}
    passed = (like or Trial(None, results.whole))._replace(run_id=results.run_id)
    found = {}
    for name, status in statuses.items():
        detail = described.get(name)
        if status in FAILING:
            found[name] = [passed._replace(failure=failure_of(detail or Detail()))]
        elif detail and detail.retried:
            found[name] = [passed._replace(failure=failure_of(detail)), passed]
        elif status in PASSING:
            found[name] = [passed]
    return found
