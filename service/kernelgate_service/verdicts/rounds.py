"""Turning what the rules still need to know into the next round, on the head or on the base."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from kernelgate_service.core.settings.verdicts import VerdictSettings
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts import completeness
from kernelgate_service.verdicts.evidence import Dossier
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


def policy_for(dossier: Dossier, settings: VerdictSettings, head_open: bool) -> Policy:
    # Where each round is slow, as when a runner ignores the list of tests, fewer are made.
    lengths = [seconds(attempt) for attempt in dossier.recent if attempt.round]
    affordable = int(settings.repeat_minutes * 60 / max(min(lengths, default=0), 1e-3))
    repeats = max(_FEWEST_REPEATS, min(settings.repeats, affordable))
    most = 2 * repeats + settings.confirmations + 4
    control = dossier.control
    asked = (
        [a for a in control.attempts if a.outcome in ("passed", "failed", "timed_out")]
        if control
        else []
    )
    base_open = (
        dossier.base_commit is not None
        and not (dossier.inquiry and dossier.inquiry.closed)
        and len(asked) < most
        and (not asked or _worth_asking_again(dossier, asked[-1]))
    )
    return Policy(
        against=dossier.against,
        base_name=dossier.base_name,
        confirmations=settings.confirmations,
        repeats=repeats,
        always_in_company=settings.always_in_company,
        head_open=head_open and len(dossier.recent) < most,
        base_open=base_open,
    )


def _worth_asking_again(dossier: Dossier, last: Attempt) -> bool:
    reported = any(results.attempt_id == last.id for results in dossier.control_sets)
    return last.outcome != "timed_out" and (reported or last.only_tests is not None)


def seconds(attempt: Attempt) -> float:
    start, end = attempt.started_at, attempt.finished_at
    return (end - start).total_seconds() if start and end else 0


def choose(dossier: Dossier, needs: Mapping[str, Need], sample: int) -> Next:
    """Narrow rounds go before whole ones, and the head before the base, which may need a build."""

    def urgency(name: str) -> tuple[bool, bool, int]:
        need = needs[name]
        return need.in_company, need.side == "base", ("another", "same", "any").index(need.card)

    leader = min(needs, key=urgency)
    need = needs[leader]
    failed = dossier.first_failed.get(leader) or dossier.head_sets[0]
    if need.in_company:
        return Next(need, failed.device)
    tests = [name for name, n in needs.items() if n.side == need.side and not n.in_company]
    if need.side == "head" and not any(attempt.round for attempt in dossier.recent):
        tests = _sample(dossier, tests, sample)
    return Next(need, failed.device, tests)


def _sample(dossier: Dossier, tests: list[str], size: int) -> list[str]:
    """Every way of failing gets a place before any gets a second, spread over its tests."""
    if len(tests) <= size:
        return tests
    ways: defaultdict[object, list[str]] = defaultdict(list)
    for name in tests:
        failure = dossier.trials_in(dossier.first_failed[name])[name][0].failure
        ways[failure and failure.loose].append(name)
    spread = [names[:: max(1, len(names) // size)] for names in ways.values()]
    return [name for name in chain.from_iterable(zip_longest(*spread)) if name][:size]


def start(dossier: Dossier, following: Next) -> None:
    session, job, need = dossier.session, dossier.job, following.need
    on_head = need.side == "head"
    works = completeness.narrowing_works(dossier) if on_head else _control_narrows(dossier)
    narrow = works and 0 < len(following.tests) <= MAX_LISTED
    # A round that landed on another model or driver did not count, so the next must not.
    strayed = (
        dossier.head_sets != dossier.sound_sets
        if on_head
        else not set(dossier.control_sets) <= set(dossier.base_sets)
    )
    plan = AttemptPlan(only_tests=sorted(following.tests) if narrow else None)
    if (need.card == "same" or strayed) and following.card in dossier.usable_cards:
        plan = replace(plan, require_device=following.card)
    elif need.card == "another":
        plan = replace(plan, avoid_device=following.card)
    what = counted(len(following.tests), "test") if narrow else "the whole job"
    if on_head:
        plan = replace(plan, confirming=True)
        lifecycle.queue_attempt(session, job, plan, f"Running {what} again to confirm a failure.")
        return
    inquiry = dossier.inquiry or session.merge(
        Inquiry(
            job_id=job.id,
            since_attempt_id=dossier.since_attempt_id,
            commit=dossier.base_commit,
            control_run_id=None,
            closed=None,
        )
    )
    inquiry.pending = plan
    lifecycle.await_evidence(session, job, f"Running {what} on {dossier.base_name} to compare.")


def _control_narrows(dossier: Dossier) -> bool:
    """A runner may refuse a list that names tests it does not have, and write no report."""
    reported = {results.attempt_id for results in dossier.control_sets}
    attempts = dossier.control.attempts if dossier.control else []
    return all(a.id in reported for a in attempts if a.outcome == "failed" or a.missing_reports)
