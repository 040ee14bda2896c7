"""Weighing all that is known of a job: either it is settled, or one more round starts."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.engine import writing
from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.fleet.workers import take_out
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import Cause, State, Verdict
from kernelgate_service.runs.tables import Attempt, Job
from kernelgate_service.verdicts import (
    cards,
    changed_tests,
    completeness,
    infrastructure,
    rounds,
    rules,
    setbacks,
    upstream,
)
from kernelgate_service.verdicts.conclusion import Weighed, conclude, findings_of, record_findings
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Decision, Facts, Need, Policy
from kernelgate_service.verdicts.findings import Judged
from kernelgate_service.verdicts.flaky import quarantine, tracking
from kernelgate_service.verdicts.gating import Gated, apply_gates
from kernelgate_service.verdicts.lost_coverage import CoverageChange, compare_coverage
from kernelgate_service.verdicts.proof import Proof
from kernelgate_service.verdicts.rounds import Next

_SAMPLE_CONFIRMS = 0.9  # The share of a sample that must fail again.


def awaits_verdict(attempt: Attempt) -> bool:
    """False once its job is judged, cancelled, skipped or run again."""
    job = attempt.job
    waits = job.state == State.RUNNING or job.cause == Cause.EVIDENCE
    return waits and job.attempts[-1].id == attempt.id


def assess(service: Service, session: Session, job: Job) -> None:
    """When an attempt has ended, or what it waited for has. Only the decision is made locked."""
    evidence, last = Evidence(session, job), job.attempts[-1]
    carry_out = _weigh(service, evidence)
    with writing(session):
        lifecycle.lock_attempt(session, last.run_id, last.id)
        if awaits_verdict(last):
            if job.cause and evidence.inquiry:
                evidence.inquiry.awaits_shards = False
            carry_out()


def _weigh(service: Service, evidence: Evidence) -> Callable[[], None]:
    session, job, settings = evidence.session, evidence.job, service.settings.verdicts
    whole, weighed = completeness.last_whole(evidence), Weighed()
    _find_flaws(evidence, weighed)
    timed_out = any(attempt.outcome == "timed_out" for attempt in evidence.recent)
    closed = weighed.flaws or timed_out or completeness.cannot_repeat(evidence)
    policy = rounds.policy_for(evidence, settings, head_open=not closed)
    disabled = quarantine.disabled_tests(session, job) if evidence.sets else set()
    facts = _facts(evidence, settings, disabled)
    weighed.outcomes = _decide(facts, policy)
    weighed.facts = {name: facts[name] for name in weighed.outcomes}
    weighed.outcomes.update(upstream.not_flakes(evidence, weighed.outcomes, facts))

    suspicion = _suspicion(evidence, facts, policy)
    if suspicion and suspicion.check is None:
        return partial(_replace_card, service, evidence, suspicion)
    coverage, gated = CoverageChange(), Gated()
    if whole and not weighed.flaws:
        gated = apply_gates(evidence, whole, policy, settings)
        if whole.id in evidence.sets:
            coverage = compare_coverage(
                evidence, evidence.sets[whole.id], disabled, policy.base_open
            )
    weighed.outcomes.update(coverage.lost)
    weighed.notes += coverage.notes + gated.notes
    weighed.objections, weighed.lost = coverage.objections + gated.objections, gated.lost

    needs = {name: each for name, each in weighed.outcomes.items() if isinstance(each, Need)}
    if policy.base_open:
        needs = dict.fromkeys(coverage.to_ask, Need("base")) | needs
    following = None
    if suspicion:
        following = _check_card(evidence, suspicion, settings.sample)
    elif needs:
        following = rounds.choose(evidence, needs, settings.sample)
    elif gated.need and whole:
        following = Next(gated.need, whole.device)
    elif weighed.flaws:
        following = _ask_about_flaw(evidence, weighed) if policy.base_open else None
    elif coverage.awaits_shards:
        following = rounds.OTHER_SHARDS
    elif not weighed.is_red(evidence):
        following = Proof(evidence, weighed, policy, settings, disabled).next_round()
    judged = findings_of(evidence, weighed, settings)
    if following is None:
        return partial(conclude, evidence, weighed, judged, settings)
    return partial(_gather_more, evidence, weighed, judged, following)


def _gather_more(
    evidence: Evidence, weighed: Weighed, judged: dict[str, Judged], following: Next
) -> None:
    record_findings(evidence, weighed, judged)
    rounds.start(evidence, following)


def _find_flaws(evidence: Evidence, weighed: Weighed) -> None:
    session, has_tests = evidence.session, evidence.job.plan.has_tests
    if found := completeness.first_flaw(evidence):
        weighed.flawed, why = found
        weighed.flaws.append(why)
        died = weighed.flawed.id in evidence.sets or completeness.was_killed(evidence, found[0])
        setbacks.record(session, *found, grave=has_tests and died)
    elif not completeness.full_runs(evidence):
        weighed.flaws.append("It has no complete report.")
    elif (last := evidence.attempts[-1]).only_tests and completeness.was_killed(evidence, last):
        # It may only be that the test cannot run alone, so runs of the whole job decide.
        why = completeness.flaw(evidence, last) or ""
        setbacks.record(session, last, why, grave=True)
        weighed.flaws += [why] if last.outcome == "timed_out" else []


def _ask_about_flaw(evidence: Evidence, weighed: Weighed) -> Next | None:
    """It blocks either way, but it is not the change's if the base has it too."""
    flawed = weighed.flawed
    if flawed and flawed.without_tests and evidence.against == "base":
        asked = any(a.without_tests for job in evidence.baselines for a in job.attempts)
        return None if asked else Next(Need("base"), None, without=flawed.without_tests)
    if not weighed.facts and upstream.must_ask_base(evidence):
        return Next(Need("base"), None)
    return None


def _facts(
    evidence: Evidence, settings: VerdictSettings, disabled: Collection[str]
) -> dict[str, Facts]:
    if not evidence.first_failed:
        return {}
    head, base = evidence.head_trials, evidence.base_trials
    since = clock.now() - timedelta(days=settings.known_days)
    own_runs = [evidence.run.id, *(job.run_id for job in evidence.earlier_jobs)]
    known = tracking.known_flakes(
        evidence.session, evidence.run, own_runs, evidence.series_id, head, since
    )
    held = quarantine.quarantined_tests(evidence.session, evidence.job)
    changed = set(changed_tests.of_change(evidence, ()))
    again = [trials[1] for trials in head.values() if len(trials) > 1]
    failed_again = sum(bool(trial.failure) for trial in again)
    sampled = len(again) >= settings.sample and failed_again >= _SAMPLE_CONFIRMS * len(again)
    return {
        name: Facts(
            head=trials,
            base=base[name],
            known=known.get(name),
            quarantined=name in held,
            disabled=name in disabled,
            absent_on_base=not base[name] and evidence.absent_on_base(name),
            sampled=sampled and len(trials) == 1,
            changed=name in changed,
        )
        for name, trials in head.items()
    }


def _decide(facts: dict[str, Facts], policy: Policy) -> dict[str, Decision | Need]:
    outcomes = {name: rules.decide(each, policy) for name, each in facts.items()}
    blamed = [
        name
        for name, outcome in outcomes.items()
        if isinstance(outcome, Decision) and outcome.verdict == Verdict.NEW
    ]
    # A sample speaks for the others only where the job is red without them.
    if all(facts[name].sampled for name in blamed):
        for name in blamed:
            outcomes[name] = rules.decide(replace(facts[name], sampled=False), policy)
    return {name: outcome for name, outcome in outcomes.items() if outcome}


def _suspicion(
    evidence: Evidence, facts: dict[str, Facts], policy: Policy
) -> cards.Suspicion | None:
    if len({results.device for results in evidence.head_sets}) < 2:
        return None

    def speaks_of_cards(each: Facts) -> bool:
        """One that always fails alone may only need its neighbours."""
        alone = [trial.failure for trial in (*each.head, *each.base) if not trial.in_full_suite]
        return not (each.known or each.quarantined or (alone and all(alone)))

    def as_round(results: ResultSet) -> cards.Round:
        ends = {
            name: trials[-1].failure
            for name, trials in evidence.trials_in(results).items()
            if speaks_of_cards(facts[name])
        }
        failed = frozenset(name for name, failure in ends.items() if failure)
        return cards.Round(results.device, failed, frozenset(ends) - failed)

    # A failure on one model of card alone is the code's, not the card's.
    kind = next((results.environment for results in evidence.head_sets if results.failing), None)
    head = [as_round(results) for results in evidence.head_sets if results.environment == kind]
    found = cards.suspect_card(head, [as_round(results) for results in evidence.baseline_sets])
    if found is None or found.check is None:
        return found
    if found.check == "base here":
        # The base may not have these tests at all.
        asked_in_vain = all(facts[name].absent_on_base for name in found.tests)
        possible = policy.base_open and not asked_in_vain
    else:
        possible = policy.head_open and policy.base_open
    return found if possible and found.card in evidence.usable_cards else None


def _check_card(evidence: Evidence, suspicion: cards.Suspicion, sample: int) -> Next:
    need = Need(
        "base" if suspicion.check == "base here" else "head",
        "another" if suspicion.check == "head elsewhere" else "same",
    )
    tests = sorted(suspicion.tests)[:sample]
    shards = sorted({shard for name in tests for shard in evidence.shards_to_ask(name)})
    return Next(need, suspicion.card, tests, shards=shards)


def _replace_card(service: Service, evidence: Evidence, suspicion: cards.Suspicion) -> None:
    session, card = evidence.session, suspicion.card
    why = (
        f"Card {card} is bad: tests that pass on other cards fail there, "
        f"with the code of {evidence.base_name} too."
    )
    until = clock.now() + timedelta(hours=service.settings.verdicts.bad_card_hours)
    take_out(session, evidence.job.pool, card, why, until)
    sets = (*evidence.head_sets, *evidence.sound_sets, *evidence.baseline_sets)
    there = {results.attempt_id for results in sets if results.device == card}
    jobs = (evidence.job, *evidence.earlier_jobs, *evidence.baselines)
    attempts = [attempt for job in jobs for attempt in job.attempts]
    infrastructure.invalidate(
        session, [attempt for attempt in attempts if attempt.id in there], why
    )
    infrastructure.retry(service, session, evidence.job, AttemptPlan(avoid_device=card), why)
