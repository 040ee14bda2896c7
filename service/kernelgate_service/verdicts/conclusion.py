"""A job's final state, from the verdicts on its tests."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelgate_service.core.settings import VerdictSettings
from kernelgate_service.results.cases import FAILING
from kernelgate_service.results.sheets import details
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.lost_tests import LostTests
from kernelgate_service.runs.states import Cause, Event, State, Verdict
from kernelgate_service.runs.tables import Attempt
from kernelgate_service.verdicts import completeness, findings, lost_tests, upstream
from kernelgate_service.verdicts.bisection import opening
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Decision, Facts, Need
from kernelgate_service.verdicts.findings import Judged
from kernelgate_service.verdicts.flaky import tracking
from kernelgate_service.verdicts.prose import counted
from kernelgate_service.verdicts.rounds import seconds

_GRAVEST_FIRST = (Verdict.NEW, Verdict.UPSTREAM, Verdict.PRE_EXISTING, Verdict.FLAKY)


@dataclass
class Weighed:
    outcomes: dict[str, Decision | Need] = field(default_factory=dict)
    facts: dict[str, Facts] = field(default_factory=dict)
    flaws: list[str] = field(default_factory=list)  # Each fails the job, whatever its tests did.
    flawed: Attempt | None = None  # Where the first of those showed.
    gaps: list[str] = field(default_factory=list)  # What could not be shown. Each fails it too.
    notes: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)  # Of its benchmark or coverage gate.
    lost: LostTests | None = None

    def is_red(self, evidence: Evidence) -> bool:
        """Whatever else may be found."""
        verdicts = {each.verdict for each in self.outcomes.values() if isinstance(each, Decision)}
        on_branch = evidence.against == "previous" and Verdict.PRE_EXISTING in verdicts
        return bool(self.objections) or Verdict.NEW in verdicts or on_branch


def findings_of(
    evidence: Evidence, weighed: Weighed, settings: VerdictSettings
) -> dict[str, Judged]:
    judged = {
        name: Judged(
            Verdict.INFRASTRUCTURE, False, evidence.invalidated[s.attempt_id], None, s.attempt_id
        )
        for s in reversed(evidence.sets.values())
        if s.invalidated
        for name in evidence.sheet(s).having(FAILING)
    }
    # Nothing merges on a branch's own check, so an old failure keeps it red.
    blocking = {*settings.also_block, *[Verdict.PRE_EXISTING] * (evidence.against == "previous")}
    fault = upstream.fault(evidence) if weighed.outcomes else Verdict.NEW
    for name, outcome in weighed.outcomes.items():
        source = evidence.first_failed.get(name) or evidence.sound_sets[-1]
        if isinstance(outcome, Need):
            judged[name] = Judged(None, True, "Gathering evidence.", None, source.attempt_id)
            continue
        verdict = fault if outcome.verdict == Verdict.NEW else outcome.verdict
        blocks = verdict == fault or (verdict in blocking and not weighed.facts[name].quarantined)
        link = outcome.run_id or evidence.run.id  # Else its own rounds are the evidence.
        judged[name] = Judged(verdict, blocks, outcome.evidence, link, source.attempt_id)
    return judged


def record_findings(evidence: Evidence, weighed: Weighed, judged: Mapping[str, Judged]) -> None:
    notes = list(weighed.notes)
    if (weighed.facts or evidence.job.cause) and evidence.inquiry and evidence.inquiry.closed:
        notes.append(f"The base could not be tested: {evidence.inquiry.closed}.")
    notes += [f"Retried: {why}" for why in dict.fromkeys(evidence.invalidated.values())]
    findings.replace(evidence.session, evidence.job, judged, notes)


def conclude(
    evidence: Evidence, weighed: Weighed, judged: Mapping[str, Judged], settings: VerdictSettings
) -> None:
    session, job = evidence.session, evidence.job
    record_findings(evidence, weighed, judged)
    last, flaws = evidence.attempts[-1], [*weighed.flaws, *weighed.objections]
    verdicts = Counter(each.verdict for each in judged.values())
    verdict = next((each for each in _GRAVEST_FIRST if verdicts[each]), None)
    said = [*flaws, *weighed.gaps, *([_summary(evidence, judged, verdicts)] if verdict else [])]
    if flaws:
        flawed = weighed.flawed
        comparable = flawed and (flawed.without_tests or not verdict)
        broken = completeness.broken_base(evidence, flawed) if flawed and comparable else None
        verdict = Verdict.PRE_EXISTING if broken else upstream.fault(evidence)
        if broken:
            said.append(
                f"It failed without this change too (run {broken.run_id}), but with no test "
                "results to compare it cannot be excused."
            )
    if moved := upstream.account(evidence, verdict):
        said.insert(0 if verdict == Verdict.UPSTREAM else len(said), moved)
    _record_flakes(evidence, weighed)
    if evidence.against == "previous" and settings.bisect and not job.plan.publish:
        _open_search(evidence, weighed, judged, verdict)
    lost_tests.find_on_this_shard(evidence)
    blocked = bool(flaws or weighed.gaps) or any(each.blocks for each in judged.values())
    still_failing = any(facts.head[-1].failure for facts in weighed.facts.values())
    lifecycle.settle(
        session,
        job,
        State.FAILED if blocked or still_failing else State.PASSED,
        verdict=verdict,
        excused=still_failing and not blocked,
        detail=" ".join(said) or (last.message if job.plan.publish else evidence.tally()),
        cause=Cause.TIMED_OUT if last.outcome == "timed_out" else None,
        lost=weighed.lost,
    )


def _open_search(
    evidence: Evidence, weighed: Weighed, judged: Mapping[str, Judged], verdict: Verdict | None
) -> None:
    if verdict in (Verdict.NEW, Verdict.UPSTREAM):
        new = {name: f for name, f in weighed.facts.items() if judged[name].verdict == verdict}
        if new or (weighed.flaws and not weighed.facts):
            opening.open_search(evidence, new)
    opening.open_rate_search(evidence, weighed.facts)


def _summary(
    evidence: Evidence, judged: Mapping[str, Judged], verdicts: Counter[Verdict | None]
) -> str:
    """The counts, and the gravest failure in full."""
    gravest, *others = [verdict for verdict in _GRAVEST_FIRST if verdicts[verdict]]
    counts = [
        counted(verdicts[gravest], f"{gravest} failure"),
        *(f"{verdicts[v]:,} {v}" for v in others),
    ]
    name = min(name for name, each in judged.items() if each.verdict == gravest)
    results = evidence.first_failed.get(name)
    detail = details(evidence.session, results, [name]).get(name) if results else None
    message = detail.message.strip().partition("\n")[0][:300].removesuffix(".") if detail else ""
    example = f"{name[:200]}: {message}." if message else f"{name[:200]}:"
    return f"{', '.join(counts)}. {example} {judged[name].evidence}"


def _record_flakes(evidence: Evidence, weighed: Weighed) -> None:
    if not weighed.facts or evidence.run.event == Event.MANUAL:
        return
    flaked = {
        name: outcome
        for name, outcome in weighed.outcomes.items()
        if isinstance(outcome, Decision)
        and (outcome.verdict == Verdict.FLAKY or outcome.first_sight)
        and not weighed.facts[name].disabled
    }
    extra = evidence.attempts[1:]
    for run in {job.run for job in evidence.baselines} if flaked else ():
        extra += [attempt for job in run.jobs for attempt in job.attempts]
    cost = sum(map(seconds, extra)) / len(weighed.facts)
    seen = [
        tracking.Seen(
            name=name,
            results=evidence.first_failed[name],
            failure=next(t.failure for t in weighed.facts[name].head if t.failure),
            excused=outcome.verdict == Verdict.FLAKY,
            seconds=cost,
        )
        for name, outcome in flaked.items()
    ]
    tracking.record(evidence.session, evidence.job, seen)
