"""Weighing all that is known of a job: either it is settled, or one more round starts."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.fleet.workers import take_out
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import Verdict
from kernelgate_service.runs.tables import Job
from kernelgate_service.verdicts import cards, completeness, infrastructure, rounds, rules, upstream
from kernelgate_service.verdicts.conclusion import Weighed, conclude, record_findings
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Decision, Facts, Need, Policy
from kernelgate_service.verdicts.flaky import quarantine, tracking
from kernelgate_service.verdicts.gating import Gated, apply_gates
from kernelgate_service.verdicts.lost_coverage import CoverageChange, compare_coverage
from kernelgate_service.verdicts.rounds import Next

_SAMPLE_CONFIRMS = 0.9  # The share of a sample that must fail again.
_MOST_WHOLE_RUNS = 3


def assess(service: Service, session: Session, job: Job) -> None:
    """Called with the run locked, when an attempt has ended or a baseline run has answered."""
    settings = service.settings.verdicts
    evidence = Evidence(session, job)
    whole = completeness.last_whole(evidence)
    flaw = completeness.flaw(evidence, whole) if whole else "It has no complete report."
    if not (flaw or evidence.sets or job.plan.benchmark or job.plan.coverage):
        conclude(evidence, Weighed({}, {}, []), settings)  # It passed, with nothing to compare.
        return
    timed_out = any(attempt.outcome == "timed_out" for attempt in evidence.recent)
    closed = flaw or timed_out or completeness.cannot_repeat(evidence)
    policy = rounds.policy_for(evidence, settings, head_open=not closed)
    facts = _facts(evidence, settings)
    weighed = Weighed(_decide(facts, policy), facts, [flaw] if flaw else [])
    weighed.outcomes.update(upstream.not_flakes(evidence, weighed.outcomes, facts))

    suspicion = _suspicion(evidence, facts, policy)
    if suspicion and suspicion.check is None:
        _replace_card(service, evidence, suspicion)
        return
    coverage, gated = CoverageChange(), Gated()
    if whole and not flaw:
        gated = apply_gates(evidence, whole, policy, settings.benchmark_slowdown)
        if whole.id in evidence.sets:
            disabled = quarantine.disabled_tests(session, job)
            coverage = compare_coverage(evidence, evidence.sets[whole.id], disabled)
    weighed.outcomes.update(coverage.lost)
    weighed.notes += coverage.notes + gated.notes
    weighed.objections = coverage.objections + gated.objections

    needs = {name: each for name, each in weighed.outcomes.items() if isinstance(each, Need)}
    if policy.base_open:
        needs = dict.fromkeys(coverage.to_ask, Need("base")) | needs
    if suspicion:
        following = _check_card(suspicion, settings.sample)
    elif not timed_out and _must_run_whole(evidence, weighed, bool(needs)):
        following = Next(Need("head", "another"), evidence.attempts[-1].device)
    elif needs:
        following = rounds.choose(evidence, needs, settings.sample)
    elif gated.need and whole:
        following = Next(gated.need, whole.device)
    elif flaw and not facts and policy.base_open and upstream.must_ask_base(evidence):
        following = Next(Need("base"), None)
    else:
        conclude(evidence, weighed, settings)
        return
    record_findings(evidence, weighed, settings)
    rounds.start(evidence, following)


def _facts(evidence: Evidence, settings: VerdictSettings) -> dict[str, Facts]:
    if not evidence.first_failed:
        return {}
    head, base = evidence.trials(evidence.head_sets), evidence.trials(evidence.base_sets)
    since = clock.now() - timedelta(days=settings.known_days)
    known = tracking.known_flakes(evidence.session, evidence.run, evidence.series_id, head, since)
    held = quarantine.quarantined_tests(evidence.session, evidence.job)
    again = [trials[1] for trials in head.values() if len(trials) > 1]
    failed_again = sum(bool(trial.failure) for trial in again)
    sampled = len(again) >= settings.sample and failed_again >= _SAMPLE_CONFIRMS * len(again)
    return {
        name: Facts(
            head=trials,
            base=base[name],
            known=known.get(name),
            quarantined=name in held,
            absent_on_base=not base[name] and evidence.absent_on_base(name),
            sampled=sampled and len(trials) == 1,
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
    return outcomes


def _must_run_whole(evidence: Evidence, weighed: Weighed, undecided: bool) -> bool:
    """Narrowed rounds overlay a complete report, so without one the rest must run too."""
    wholes = [attempt for attempt in evidence.recent if attempt.only_tests is None]
    if weighed.flaws:
        return bool(weighed.facts) and len(wholes) < 2 and not any(a.round for a in wholes)
    verdicts = {each.verdict for each in weighed.outcomes.values() if isinstance(each, Decision)}
    if undecided or Verdict.NEW in verdicts or not weighed.facts:
        return False
    last, whole = evidence.attempts[-1], completeness.last_whole(evidence)
    if last is not whole and completeness.flaw(evidence, last):
        return len(wholes) < _MOST_WHOLE_RUNS
    results = evidence.sets.get(whole.id) if whole else None
    if (
        results is None
        or Verdict.FLAKY not in verdicts
        or not _failed_by_flake(evidence, weighed, results)
    ):
        return False
    return len(wholes) < _MOST_WHOLE_RUNS and completeness.may_have_stopped_early(evidence, results)


def _failed_by_flake(evidence: Evidence, weighed: Weighed, results: ResultSet) -> bool:
    return any(
        trials[-1].failure and getattr(weighed.outcomes[name], "verdict", None) == Verdict.FLAKY
        for name, trials in evidence.trials_in(results).items()
    )


def _suspicion(
    evidence: Evidence, facts: dict[str, Facts], policy: Policy
) -> cards.Suspicion | None:
    if len({results.device for results in evidence.head_sets}) < 2:
        return None

    def as_round(results: ResultSet) -> cards.Round:
        ends = {
            name: trials[-1].failure
            for name, trials in evidence.trials_in(results).items()
            if not (facts[name].known or facts[name].quarantined)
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


def _check_card(suspicion: cards.Suspicion, sample: int) -> Next:
    need = Need(
        "base" if suspicion.check == "base here" else "head",
        "another" if suspicion.check == "head elsewhere" else "same",
    )
    return Next(need, suspicion.card, sorted(suspicion.tests)[:sample])


def _replace_card(service: Service, evidence: Evidence, suspicion: cards.Suspicion) -> None:
    session, card = evidence.session, suspicion.card
    why = (
        f"Card {card} is bad: tests that pass on other cards fail there, "
        f"with the code of {evidence.base_name} too."
    )
    until = clock.now() + timedelta(hours=service.settings.verdicts.bad_card_hours)
    take_out(session, evidence.job.pool, card, why, until)
    there = {
        s.attempt_id for s in (*evidence.sound_sets, *evidence.baseline_sets) if s.device == card
    }
    attempts = [*evidence.job.attempts, *(evidence.baseline.attempts if evidence.baseline else [])]
    infrastructure.invalidate(
        session, [attempt for attempt in attempts if attempt.id in there], why
    )
    infrastructure.retry(service, session, evidence.job, AttemptPlan(avoid_device=card), why)
