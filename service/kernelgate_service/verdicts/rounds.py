"""Turning what the rules still need to know into the next round, on the head or on the base."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts import completeness
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Need, Policy
from kernelgate_service.verdicts.prose import counted
from kernelgate_service.verdicts.reruns import MAX_LISTED
from kernelgate_service.verdicts.tables import Inquiry

_FEWEST_REPEATS = 3


@dataclass(frozen=True)
class Next:
    need: Need
    card: str | None  # The one that `need.card` is relative to.
    tests: Collection[str] = ()  # None given: the whole job.


def policy_for(evidence: Evidence, settings: VerdictSettings, head_open: bool) -> Policy:
    # Where each round is slow, as when a runner ignores the list of tests, fewer are made.
    lengths = [seconds(attempt) for attempt in evidence.recent if attempt.round]
    affordable = int(settings.repeat_minutes * 60 / max(min(lengths, default=0), 1e-3))
    repeats = max(_FEWEST_REPEATS, min(settings.repeats, affordable))
    most = 2 * repeats + settings.confirmations + 4
    baseline = evidence.baseline
    asked = (
        [a for a in baseline.attempts if a.outcome in ("passed", "failed", "timed_out")]
        if baseline
        else []
    )
    base_open = (
        evidence.base_commit is not None
        and not (evidence.inquiry and evidence.inquiry.closed)
        and len(asked) < most
        and (not asked or _worth_asking_again(evidence, asked[-1]))
    )
    return Policy(
        against=evidence.against,
        base_name=evidence.base_name,
        confirmations=settings.confirmations,
        repeats=repeats,
        always_in_full_suite=settings.always_in_full_suite or settings.always_in_company,
        head_open=head_open and len(evidence.recent) < most,
        base_open=base_open,
    )


def _worth_asking_again(evidence: Evidence, last: Attempt) -> bool:
    reported = any(results.attempt_id == last.id for results in evidence.baseline_sets)
    return last.outcome != "timed_out" and (reported or last.only_tests is not None)


def seconds(attempt: Attempt) -> float:
    start, end = attempt.started_at, attempt.finished_at
    return (end - start).total_seconds() if start and end else 0


def choose(evidence: Evidence, needs: Mapping[str, Need], sample: int) -> Next:
    """Narrow rounds go before whole ones, and the head before the base, which may need a build."""

    def urgency(name: str) -> tuple[bool, bool, int]:
        need = needs[name]
        return need.in_full_suite, need.side == "base", ("another", "same", "any").index(need.card)

    leader = min(needs, key=urgency)
    need = needs[leader]
    failed = evidence.first_failed.get(leader) or evidence.head_sets[0]
    if need.in_full_suite:
        return Next(need, failed.device)
    tests = [name for name, n in needs.items() if n.side == need.side and not n.in_full_suite]
    if need.side == "head" and not any(attempt.round for attempt in evidence.recent):
        tests = _sample(evidence, tests, sample)
    return Next(need, failed.device, tests)


def _sample(evidence: Evidence, tests: list[str], size: int) -> list[str]:
    """Every way of failing gets a place before any gets a second, spread over its tests."""
    if len(tests) <= size:
        return tests
    ways: defaultdict[object, list[str]] = defaultdict(list)
    for name in tests:
        failure = evidence.trials_in(evidence.first_failed[name])[name][0].failure
        ways[failure and failure.loose].append(name)
    spread = [names[:: max(1, len(names) // size)] for names in ways.values()]
    return [name for name in chain.from_iterable(zip_longest(*spread)) if name][:size]


def start(evidence: Evidence, following: Next) -> None:
    session, job, need = evidence.session, evidence.job, following.need
    on_head = need.side == "head"
    works = completeness.narrowing_works(evidence) if on_head else _baseline_narrows(evidence)
    narrow = works and 0 < len(following.tests) <= MAX_LISTED
    # A round that landed on another model or driver did not count, so the next must not.
    strayed = (
        evidence.head_sets != evidence.sound_sets
        if on_head
        else not set(evidence.baseline_sets) <= set(evidence.base_sets)
    )
    plan = AttemptPlan(only_tests=sorted(following.tests) if narrow else None)
    if (need.card == "same" or strayed) and following.card in evidence.usable_cards:
        plan = replace(plan, require_device=following.card)
    elif need.card == "another":
        plan = replace(plan, avoid_device=following.card)
    what = counted(len(following.tests), "test") if narrow else "the whole job"
    if on_head:
        plan = replace(plan, confirming=True)
        lifecycle.queue_attempt(session, job, plan, f"Running {what} again to confirm a failure.")
        return
    inquiry = evidence.inquiry or session.merge(
        Inquiry(
            job_id=job.id,
            since_attempt_id=evidence.since_attempt_id,
            commit=evidence.base_commit,
            baseline_run_id=None,
            closed=None,
        )
    )
    inquiry.pending = plan
    lifecycle.await_evidence(session, job, f"Running {what} on {evidence.base_name} to compare.")


def _baseline_narrows(evidence: Evidence) -> bool:
    """A runner may refuse a list that names tests it does not have, and write no report."""
    reported = {results.attempt_id for results in evidence.baseline_sets}
    attempts = evidence.baseline.attempts if evidence.baseline else []
    return all(a.id in reported for a in attempts if a.outcome == "failed" or a.missing_reports)
