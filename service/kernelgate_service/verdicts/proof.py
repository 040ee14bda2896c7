"""What is left to show before a job is green, once none of its tests is the change's fault."""

from collections.abc import Collection, Sequence

from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts import (
    base_results,
    changed_tests,
    completeness,
    lost_tests,
    rounds,
    setbacks,
)
from kernelgate_service.verdicts.conclusion import Weighed
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Need, Policy
from kernelgate_service.verdicts.prose import counted, some
from kernelgate_service.verdicts.reruns import MAX_LISTED
from kernelgate_service.verdicts.rounds import OTHER_SHARDS, Next

_CLEAN_RUN_TRIES = 3


class Proof:
    """Each step returns the round that it needs, or else adds to `weighed` what it has found."""

    def __init__(
        self,
        evidence: Evidence,
        weighed: Weighed,
        policy: Policy,
        settings: VerdictSettings,
        disabled: Collection[str],
    ) -> None:
        self._evidence, self._weighed, self._policy = evidence, weighed, policy
        self._settings, self._disabled = settings, disabled
        self._plan, self._runs = evidence.job.plan, completeness.full_runs(evidence)
        self._whole = completeness.last_whole(evidence)
        self._thorough = rounds.is_thorough(evidence, settings)
        self._clean = any(completeness.is_clean(evidence, attempt) for attempt in self._runs)
        self._base: Sequence[ResultSet] = ()

    def next_round(self) -> Next | None:
        steps = [self._account_for_exit, self._run_without_failures, self._outweigh_setbacks]
        if self._evidence.sound_sets:
            steps += [self._find_a_pass, self._reach_every_test, self._find_lost_tests]
            steps.append(self._repeat_changed_tests)
        for step in steps:
            if following := step():
                return following
            if self._weighed.flaws or self._weighed.gaps:
                break
        return None

    def _account_for_exit(self) -> Next | None:
        session = self._evidence.session
        if odd := completeness.odd_exit(self._evidence):
            setbacks.record(session, *odd, grave=True)
            self._weighed.flaws.append(odd[1])
            return None
        for attempt in completeness.unusual_exits(self._evidence):
            setbacks.record(session, attempt, f"It exited with {attempt.exit_code}.", grave=True)
        return None

    def _run_without_failures(self) -> Next | None:
        """It then exits with 0, or shows what they were hiding."""
        evidence = self._evidence
        if self._clean or not evidence.first_failed:
            return None
        stops = completeness.known_to_stop(evidence)
        gap = completeness.gap(evidence) or stops
        # The suite's and CTest's exit codes come from their reports, and both run every test.
        optional = self._plan.run and (self._thorough or self._may_have_stopped())
        tries = sum(a.without_tests is not None for a in evidence.recent)
        trials = evidence.head_trials.values()
        steady = any(all(trial.failure for trial in each) for each in trials)
        # Flakes may pass next time, but the rest fail again unless the runner leaves them out.
        hopeless = steady and rounds.ignores_lists(evidence) and not (gap and self._flaked_last())
        possible = self._policy.head_open and len(evidence.first_failed) <= MAX_LISTED
        if (gap or optional) and possible and not hopeless and (tries < _CLEAN_RUN_TRIES or stops):
            without = evidence.first_failed.keys() - completeness.beside_a_bad_exit(evidence)
            return Next(Need("head"), None, without=sorted(without))
        if gap:
            self._weighed.gaps.append(
                f"{gap} Excused failures cannot vouch for that, and no run without them has passed."
            )
        elif self._plan.run and self._runs[-1].exit_code:
            self._weighed.notes.append(
                f"Exit code {self._runs[-1].exit_code} is put down to its failed tests. No run "
                "without them has shown that nothing else exits with the same."
            )
        return None

    def _flaked_last(self) -> bool:
        evidence = self._evidence
        failed = completeness.failed_in(evidence, evidence.sets.get(self._runs[-1].id))
        return any(not trial.failure for name in failed for trial in evidence.head_trials[name])

    def _may_have_stopped(self) -> bool:
        """Every report ends at a failure, and is not known to be as long as usual."""
        if not self._always_stopped():
            return False
        usual = self._usual()
        return not usual or bool(
            lost_tests.not_run(self._evidence, usual, self._evidence.sound_sets)
        )

    def _always_stopped(self) -> bool:
        sets = (self._evidence.sets.get(attempt.id) for attempt in self._runs)
        return bool(self._plan.run) and all(results and results.stopped for results in sets)

    def _usual(self) -> list[ResultSet]:
        """The branch's latest report that did not end at a failure."""
        evidence = self._evidence
        found = base_results.lately(evidence.session, evidence.job, evidence.series_id, ever=True)
        return [results for results in found if not results.stopped][:1]

    def _outweigh_setbacks(self) -> Next | None:
        why = setbacks.unanswered(self._evidence, self._settings.repeats)
        if why and self._policy.head_open:
            # Old failures may keep later steps from running, and one of those may be the cause.
            without = self._runs[-1].without_tests or () if self._runs else ()
            return Next(Need("head"), None, without=without, why="since it ended badly before")
        self._weighed.flaws += filter(None, [why])
        return None

    def _find_a_pass(self) -> Next | None:
        evidence = self._evidence
        if lost_tests.any_passed(evidence, evidence.sound_sets):
            return None
        if not lost_tests.other_shards_are_done(evidence.session, evidence.job):
            return OTHER_SHARDS
        if not lost_tests.any_passed(evidence, lost_tests.on_other_shards(evidence)):
            counts = evidence.tally() or "Its report has no test."
            said = self._weighed.gaps if evidence.first_failed else self._weighed.flaws
            said.append(f"No test passed. {counts}")
        return None

    def _reach_every_test(self) -> Next | None:
        """For a runner that stops at its first failure."""
        evidence = self._evidence
        if not self._always_stopped() or any(s.went_on for s in evidence.sound_sets):
            return None
        unreached = self._on_no_shard(usual := self._usual())
        if unreached is None:
            return OTHER_SHARDS
        if unreached and self._policy.head_open and evidence.sets[self._runs[-1].id].trimmed:
            return Next(Need("head"), None, without=sorted(evidence.first_failed))
        if unreached:
            self._weighed.gaps.append(
                f"Its runner stopped at a failure, before {counted(len(unreached), 'test')} of run "
                f"{usual[0].run_id}: {some(unreached)}. Let the runner continue after a failure."
            )
        return None

    def _on_no_shard(self, base: Sequence[ResultSet]) -> list[str] | None:
        """The tests that pass there, and do not run here. None until every shard has run."""
        evidence = self._evidence
        names = lost_tests.lost(evidence, base, evidence.sound_sets, self._disabled)
        if not (names and self._plan.shard):
            return names
        if not lost_tests.other_shards_are_done(evidence.session, evidence.job):
            return None
        every = [*evidence.sound_sets, *lost_tests.on_other_shards(evidence)]
        return lost_tests.lost(evidence, base, every, self._disabled)

    def _find_lost_tests(self) -> Next | None:
        evidence, whole = self._evidence, self._whole
        if self._plan.conform or not whole or whole.id not in evidence.sets:
            return None
        base, base_name = evidence.base_reports, evidence.base_name
        exact = any(results.whole for results in base)
        if not exact and evidence.against == "base":
            base = base_results.lately(evidence.session, evidence.job, evidence.series_id)
            base_name = f"{evidence.run.branch} in run {base[0].run_id}" if base else base_name
        if evidence.against == "base" and (exact or not self._policy.base_open):
            base, base_name = self._unless_broken(base, base_name)
        names = self._on_no_shard(base)
        if names is None:
            return OTHER_SHARDS
        if evidence.against != "base":
            if names:
                gone = f"Tests that passed on {base_name} and no longer run: {some(names)}."
                self._weighed.notes.append(gone)
            return None
        if following := self._ask_base(base, exact, bool(names), whole):
            return following
        if not base:
            self._weighed.notes.append(f"Its tests were not compared with those of {base_name}.")
        self._base = [*base, *evidence.base_sets] if base else ()
        self._record_lost(names, base, base_name)
        return None

    def _unless_broken(self, base: list[ResultSet], name: str) -> tuple[list[ResultSet], str]:
        """A base that cannot list its tests is not mended by skipping them."""
        evidence = self._evidence
        if any(not results.problems for results in base):
            return base, name
        found = base_results.lately(evidence.session, evidence.job, evidence.series_id, ever=True)
        sound = next((results for results in found if not results.problems), None)
        return ([sound], f"{evidence.run.branch} in run {sound.run_id}") if sound else (base, name)

    def _ask_base(
        self, base: Sequence[ResultSet], exact: bool, any_lost: bool, whole: Attempt
    ) -> Next | None:
        evidence = self._evidence
        if not self._policy.base_open:
            return None
        asked = [a for job in evidence.baselines for a in job.attempts if a.only_tests is None]
        asked = [a for a in asked if not evidence.is_other_shard(a.job)]
        if not exact:
            # For a slow job, another commit's report will do while it shows nothing amiss.
            stands_in = bool(base) and not self._thorough and not any_lost
            if stands_in and not lost_tests.newly_skipped(
                evidence, base[0], evidence.sets[whole.id]
            ):
                return None
            wanted = not any(attempt.is_whole for attempt in asked)
            return Next(Need("base"), whole.device) if wanted else None
        # The failures that hid tests from this run hid them from the base's too.
        last = self._runs[-1]
        trimmed = evidence.sets.get(last.id) if last.without_tests else None
        if not trimmed or any(a.without_tests for a in asked) or not all(s.failing for s in base):
            return None
        hidden = lost_tests.revealed(evidence, trimmed, evidence.sets[whole.id])
        return (
            Next(Need("base"), whole.device, without=last.without_tests or ()) if hidden else None
        )

    def _record_lost(self, names: list[str], base: Sequence[ResultSet], base_name: str) -> None:
        evidence, allowed, why = self._evidence, self._settings.lost_tests, ""
        if not names:
            return
        every = [*evidence.sound_sets, *lost_tests.on_other_shards(evidence)]
        if reports := lost_tests.reports_gone(base, every, set(names)):
            allowed, why = 0, f"It wrote no {some(reports)}."
        elif not self._clean and not any(evidence.sheet(s).statuses(names) for s in every):
            allowed, why = 0, "Its runner may have died before them, since no run of it passed."
        job = evidence.job
        self._weighed.lost = lost_tests.described(job, names, len(names), base_name, allowed, why)

    def _repeat_changed_tests(self) -> Next | None:
        evidence, whole = self._evidence, self._whole
        if evidence.run.event != Event.PULL_REQUEST or not whole or whole.id not in evidence.sets:
            return None
        changed = changed_tests.made_flaky(evidence) + changed_tests.of_change(evidence, self._base)
        tests, note = changed_tests.to_repeat(evidence, changed, whole, self._settings)
        if tests and self._policy.head_open:
            return Next(Need("head"), None, tests, why="in case the change makes them flaky")
        self._weighed.notes += filter(None, [note])
        return None
