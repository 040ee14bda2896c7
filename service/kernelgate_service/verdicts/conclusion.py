"""A job's final state, from the verdicts on its tests."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelgate_service.flaky import tracking
from kernelgate_service.results.cases import FAILING
from kernelgate_service.results.sheets import details
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.states import Cause, Event, State, Verdict
from kernelgate_service.verdicts import completeness, findings
from kernelgate_service.verdicts.dossier import Dossier
from kernelgate_service.verdicts.facts import Decision, Facts, Need
from kernelgate_service.verdicts.findings import Judged
from kernelgate_service.verdicts.rounds import seconds
from kernelgate_service.verdicts.settings import VerdictSettings

_GRAVEST_FIRST = (Verdict.NEW, Verdict.PRE_EXISTING, Verdict.FLAKY)


@dataclass
class Weighed:
    outcomes: dict[str, Decision | Need]
    facts: dict[str, Facts]
    flaws: list[str]  # Each fails the job, whatever its tests did.
    notes: list[str] = field(default_factory=list)
    gated: bool = False  # A flaw is a benchmark's or a coverage report's finding.


def record_findings(
    dossier: Dossier, weighed: Weighed, settings: VerdictSettings
) -> dict[str, Judged]:
    judged = {
        name: Judged(
            Verdict.INFRASTRUCTURE, False, dossier.spoilt[s.attempt_id], None, s.attempt_id
        )
        for s in reversed(dossier.sets.values())
        if s.void
        for name in dossier.sheet(s).having(FAILING)
    }
    # Nothing merges on a branch's own check, so a standing failure keeps it red.
    blocking = {*settings.also_block, *[Verdict.PRE_EXISTING] * (dossier.against == "previous")}
    for name, outcome in weighed.outcomes.items():
        source = dossier.first_failed.get(name) or dossier.head_sets[-1]
        if isinstance(outcome, Need):
            judged[name] = Judged(None, True, "Gathering evidence.", None, source.attempt_id)
            continue
        verdict = outcome.verdict
        blocks = verdict == Verdict.NEW or (
            verdict in blocking and not weighed.facts[name].quarantined
        )
        judged[name] = Judged(verdict, blocks, outcome.evidence, outcome.run_id, source.attempt_id)
    notes = list(weighed.notes)
    if weighed.facts or weighed.flaws or dossier.job.cause:
        closed = dossier.inquiry and dossier.inquiry.closed
        notes += [f"The base could not be tested: {closed}."] if closed else []
    notes += [f"Retried: {why}" for why in dict.fromkeys(dossier.spoilt.values())]
    findings.replace(dossier.session, dossier.job, judged, notes)
    return judged


def conclude(dossier: Dossier, weighed: Weighed, settings: VerdictSettings) -> None:
    session, job = dossier.session, dossier.job
    judged = record_findings(dossier, weighed, settings)
    latest = session.get(JobResults, job.id)
    counts = latest.counts if latest else {}
    verdicts = Counter(each.verdict for each in judged.values())
    verdict = next((each for each in _GRAVEST_FIRST if verdicts[each]), None)
    blocked = bool(weighed.flaws) or any(each.blocks for each in judged.values())
    said = [*weighed.flaws, *([_summary(dossier, judged, verdicts)] if verdict else [])]
    if weighed.flaws:
        broken = None if verdict or weighed.gated else completeness.broken_base(dossier)
        verdict = Verdict.PRE_EXISTING if broken else Verdict.NEW
        if broken:
            said.append(
                f"It failed on the commit before too (run {broken.run_id}), but with no test "
                "results to compare it cannot be excused."
            )
    still_failing = any(f.head[-1].failure for f in weighed.facts.values())
    _remember_flakes(dossier, weighed)
    lifecycle.settle(
        session,
        job,
        State.FAILED if blocked or still_failing else State.PASSED,
        verdict=verdict,
        excused=still_failing and not blocked,
        detail=" ".join(said) or _tally(counts),
        cause=Cause.TIMED_OUT if dossier.attempts[-1].outcome == "timed_out" else None,
    )


def _summary(
    dossier: Dossier, judged: Mapping[str, Judged], verdicts: Counter[Verdict | None]
) -> str:
    present = [verdict for verdict in _GRAVEST_FIRST if verdicts[verdict]]
    counted = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in present)
    plural = "s" * (sum(verdicts[verdict] for verdict in present) > 1)
    name = min(name for name, each in judged.items() if each.verdict == present[0])
    results = dossier.first_failed.get(name)
    detail = details(dossier.session, results, [name]).get(name) if results else None
    message = detail.message.strip().partition("\n")[0][:300].removesuffix(".") if detail else ""
    example = f"{name[:200]}: {message}." if message else f"{name[:200]}:"
    return f"{counted} failure{plural}. {example} {judged[name].evidence}"


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {status}" for status, n in counts.items()) + "." * bool(counts)


def _remember_flakes(dossier: Dossier, weighed: Weighed) -> None:
    if not weighed.facts or dossier.run.event == Event.MANUAL:
        return
    flaked = {
        name: outcome
        for name, outcome in weighed.outcomes.items()
        if isinstance(outcome, Decision)
        and (outcome.verdict == Verdict.FLAKY or outcome.first_sight)
    }
    extra = dossier.attempts[1:]
    if flaked and dossier.control:
        extra += [attempt for job in dossier.control.run.jobs for attempt in job.attempts]
    cost = sum(map(seconds, extra)) / len(weighed.facts)
    seen = [
        tracking.Seen(
            name=name,
            results=dossier.first_failed[name],
            signature=next(t.failure.loose for t in weighed.facts[name].head if t.failure),
            excused=outcome.verdict == Verdict.FLAKY,
            seconds=cost,
        )
        for name, outcome in flaked.items()
    ]
    tracking.remember(dossier.session, dossier.job, seen)
