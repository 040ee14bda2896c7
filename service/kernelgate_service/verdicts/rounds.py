"""Turning what the rules still need to know into the next round, on the head or on the base."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from sqlalchemy import select

from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.results.sheets import sets_of
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import AttemptPlan
from kernelgate_service.runs.states import BRANCH_EVENTS
from kernelgate_service.runs.tables import Attempt, Run
from kernelgate_service.verdicts import completeness
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Need, Policy
from kernelgate_service.verdicts.prose import counted
from kernelgate_service.verdicts.reruns import MAX_LISTED
from kernelgate_service.verdicts.tables import Inquiry

_FEWEST_REPEATS = 3
_SETS_CONSULTED = 100


@dataclass(frozen=True)
class Next:
    need: Need
    card: str | None  # The one that `need.card` is relative to.
    tests: Collection[str] = ()  # None given: the whole job.
    without: Collection[str] = ()  # What a run of the whole job leaves out.
    shards: Sequence[str] = ()  # Of the base. None given: the job's own.
    why: str = ""


OTHER_SHARDS = Next(Need("head"), None, why="Waiting for its other shards.")


def is_thorough(evidence: Evidence, settings: VerdictSettings) -> bool:
    """The job is quick enough to run whole, wherever that proves more than a narrowed round."""
    if settings.always_in_full_suite or settings.always_in_company:
        return True
    lengths = (seconds(attempt) for attempt in evidence.attempts if attempt.is_whole)
    return min(lengths, default=0) < settings.quick_job_minutes * 60


def policy_for(evidence: Evidence, settings: VerdictSettings, head_open: bool) -> Policy:
    # Where each round is slow, as when a runner ignores the list of tests, fewer are made.
    def affordable(attempts: Sequence[Attempt]) -> int:
        length = max(min(map(seconds, attempts), default=0), 1e-3)
        return max(
            _FEWEST_REPEATS, min(settings.repeats, int(settings.repeat_minutes * 60 / length))
        )

    repeats = affordable([attempt for attempt in evidence.recent if attempt.round])
    most = 4 * repeats + settings.confirmations + 8
    asked = [
        [a for a in job.attempts if a.outcome in ("passed", "failed", "timed_out")]
        for job in evidence.baselines
    ]
    base_open = (
        evidence.base_commit is not None
        and not (evidence.inquiry and evidence.inquiry.closed)
        and sum(map(len, asked)) < most + len(evidence.job.shards())
        and all(_worth_asking_again(evidence, each[-1]) for each in asked if each)
    )
    return Policy(
        against=evidence.against,
        base_name=evidence.base_name,
        confirmations=settings.confirmations,
        repeats=repeats,
        longest_streak=settings.repeats,
        whole_repeats=affordable([attempt for attempt in evidence.attempts if attempt.is_whole]),
        always_in_full_suite=is_thorough(evidence, settings),
        head_open=head_open and len(evidence.recent) < most,
        base_open=base_open,
    )


def _worth_asking_again(evidence: Evidence, last: Attempt) -> bool:
    reported = any(results.attempt_id == last.id for results in evidence.baseline_sets)
    return last.outcome != "timed_out" and (reported or last.only_tests is not None)


def seconds(attempt: Attempt) -> float:
    start, end = attempt.started_at, attempt.finished_at
    return (end - start).total_seconds() if start and end else 0


def ignores_lists(evidence: Evidence) -> bool:
    """Its runner ran what it was asked not to: here, or else when a branch's run last asked."""
    asked = [(a, evidence.sets[a.id]) for a in evidence.attempts if a.id in evidence.sets]
    if trimming := [results for attempt, results in asked if attempt.without_tests]:
        return not trimming[-1].trimmed
    narrowed = [(a.only_tests, results) for a, results in asked if a.only_tests is not None]
    if not narrowed:
        latest = (
            select(ResultSet.attempt_id)
            .join(Run, Run.id == ResultSet.run_id)
            .where(ResultSet.series_id == evidence.series_id, Run.event.in_(BRANCH_EVENTS))
            .order_by(ResultSet.attempt_id.desc())
            .limit(_SETS_CONSULTED)
        )
        query = (
            select(Attempt.only_tests, ResultSet)
            .join(ResultSet, ResultSet.attempt_id == Attempt.id)
            .where(Attempt.id.in_(latest), Attempt.only_tests.is_not(None))
            .order_by(Attempt.id.desc())
            .limit(1)
        )
        narrowed = [(only or [], results) for only, results in evidence.session.execute(query)]
    return any(s.whole and len(evidence.sheet(s).codes) > len(only) for only, s in narrowed[-1:])


def choose(evidence: Evidence, needs: Mapping[str, Need], sample: int) -> Next:
    """Narrow rounds go before whole ones, and the head before the base, which may need a build."""

    def urgency(name: str) -> tuple[bool, bool, int]:
        need = needs[name]
        return need.in_full_suite, need.side == "base", ("another", "same", "any").index(need.card)

    leader = min(needs, key=urgency)
    need = needs[leader]
    failed = evidence.first_failed.get(leader) or evidence.sound_sets[0]
    following = Next(need, failed.device, without=_company(evidence, leader, failed))
    if need.in_full_suite:
        tests = [leader]
    else:
        tests = [name for name, n in needs.items() if n.side == need.side and not n.in_full_suite]
        if need.side == "head" and not any(attempt.round for attempt in evidence.recent):
            tests = _sample(evidence, tests, sample)
        following = replace(following, tests=tests)
    if need.side == "base" and evidence.job.plan.shard:
        shards = {shard for name in tests[:MAX_LISTED] for shard in evidence.shards_to_ask(name)}
        following = replace(following, shards=sorted(shards))
    return following


def _company(evidence: Evidence, name: str, failed: ResultSet) -> Collection[str]:
    """The tests that had to be left out for the runner to get to this one."""
    wholes = (results for results in evidence.head_sets if results.whole)
    if not failed.trimmed or any(name in evidence.trials_in(results) for results in wholes):
        return ()
    return evidence.session.get_one(Attempt, failed.attempt_id).without_tests or ()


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
    if following is OTHER_SHARDS:
        _inquiry(evidence).awaits_shards = True
        lifecycle.await_evidence(session, job, following.why)
        return
    plan = _plan(evidence, following)
    what = "the whole job"
    if plan.only_tests:
        what = counted(len(plan.only_tests), "test")
    elif plan.without_tests:
        what = f"all but {counted(len(plan.without_tests), 'excused test')}"
    if need.side == "head":
        usual = "to see what those hide" if following.without else "to confirm a failure"
        detail = f"Running {what} again {following.why or usual}."
        lifecycle.queue_attempt(session, job, replace(plan, confirming=True), detail)
        return
    inquiry = _inquiry(evidence)
    inquiry.pending, inquiry.shards = plan, list(following.shards) or None
    lifecycle.await_evidence(session, job, f"Running {what} on {evidence.base_name} to compare.")


def _plan(evidence: Evidence, following: Next) -> AttemptPlan:
    need, on_head = following.need, following.need.side == "head"
    works = completeness.narrowing_works(evidence) if on_head else _baseline_narrows(evidence)
    if works and 0 < len(following.tests) <= MAX_LISTED:
        plan = AttemptPlan(only_tests=sorted(following.tests))
    else:
        plan = AttemptPlan(without_tests=sorted(following.without) or None)
    # A round that landed on another model or driver did not count, so the next must not.
    sets = (*evidence.head_sets, *evidence.sound_sets, *evidence.baseline_sets)
    strayed = len({results.environment for results in sets}) > 1
    if (need.card == "same" or strayed) and following.card in evidence.usable_cards:
        return replace(plan, require_device=following.card)
    return replace(plan, avoid_device=following.card) if need.card == "another" else plan


def _inquiry(evidence: Evidence) -> Inquiry:
    return evidence.inquiry or evidence.session.merge(
        Inquiry(
            job_id=evidence.job.id,
            since_attempt_id=evidence.since_attempt_id,
            commit=evidence.base_commit or "",
            pending=None,
            baseline_run_id=None,
            earlier_run_ids=None,
            closed=None,
            awaits_shards=False,
        )
    )


def _baseline_narrows(evidence: Evidence) -> bool:
    """A runner may refuse a list that names tests it does not have, and write no report."""
    if evidence.job.plan.run and ignores_lists(evidence):
        return False  # It would run everything anyway, and that is worth knowing.
    reported = {s.attempt_id for j in evidence.baselines for s in sets_of(evidence.session, j.id)}
    attempts = [attempt for job in evidence.baselines for attempt in job.attempts]
    return all(a.id in reported for a in attempts if a.outcome == "failed" or a.missing_reports)
