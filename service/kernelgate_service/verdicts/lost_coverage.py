"""What a change does to the cases that run at all, and to the precision of those that pass."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np

from kernelgate_service.results.cases import STATUSES
from kernelgate_service.results.catalogs import inflate_json
from kernelgate_service.results.sheets import ABSENT, CODES, Sheet, aligned, details
from kernelgate_service.results.tables import JobResults, ResultSet
from kernelgate_service.runs.states import Verdict
from kernelgate_service.runs.tables import Job
from kernelgate_service.verdicts import lost_tests
from kernelgate_service.verdicts.evidence import Evidence
from kernelgate_service.verdicts.facts import Decision
from kernelgate_service.verdicts.prose import counted, some
from kernelgate_service.verdicts.registrations import compare_registrations

_NOT_ON_THE_DEVICE = ("fallback", "unsupported")
_DRIFT_ULPS = 0.25  # With `_DRIFT_RATIO`: a smaller change is only other rounding.
_DRIFT_RATIO = 1.2


@dataclass
class CoverageChange:
    lost: dict[str, Decision] = field(default_factory=dict)
    to_ask: list[str] = field(default_factory=list)  # Cases that the base must run first.
    notes: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)  # Each fails the job.
    awaits_shards: bool = False  # Cases that are not here may be on another.


def compare_coverage(
    evidence: Evidence, whole: ResultSet, disabled: Collection[str], base_open: bool
) -> CoverageChange:
    """`whole` is the job's latest complete report."""
    coverage = CoverageChange(notes=[f"Disabled: {some(sorted(disabled))}."] if disabled else [])
    latest = evidence.session.get_one(JobResults, evidence.job.id)
    if latest.backend is None:
        return coverage
    head = Sheet(evidence.session, latest)
    reference = next(
        (s for s in reversed(evidence.base_reports) if s.whole and not s.problems), None
    )
    gone = _gone(evidence, head, reference, disabled) if reference else []
    if gone and evidence.job.plan.shard:
        coverage.awaits_shards = not lost_tests.other_shards_are_done(
            evidence.session, evidence.job
        )
        others = lost_tests.on_other_shards(evidence)
        moved = {name for results in others for name in evidence.sheet(results).statuses(gone)}
        gone = [] if coverage.awaits_shards else [name for name in gone if name not in moved]
    _compare_statuses(evidence, head, coverage)
    _compare_relaxations(evidence, coverage, base_open)
    _confirm_gone(evidence, gone, coverage)
    registrations = compare_registrations(evidence, latest)
    coverage.objections += registrations.objections
    coverage.notes += registrations.notes
    if registrations.ask_base and not coverage.to_ask and len(head.codes):
        coverage.to_ask += head.names.at([0])
    if coverage.lost:
        coverage.notes.append(f"Coverage lost: {counted(len(coverage.lost), 'case')}.")
    if reference and whole.accuracy and reference.accuracy:
        coverage.notes += drift(
            inflate_json(reference.accuracy), _comparable(evidence, whole, reference)
        )
    return coverage


def _comparable(evidence: Evidence, head: ResultSet, base: ResultSet) -> list[dict[str, Any]]:
    """A summary covers only passing cases, so it compares only where those are the same cases."""
    differing = set()
    for one, other in permutations([evidence.sheet(head), evidence.sheet(base)]):
        groups, places = one.names.grouping
        only_here = one.mask(("passed",)) & (aligned(one, other) != CODES["passed"])
        differing |= {group[:3] for n in np.unique(places[only_here]) if (group := groups[n])}
    summaries = inflate_json(head.accuracy or b"")
    return [
        each for each in summaries if (each["op"], each["dtype"], each["kind"]) not in differing
    ]


def _compare_statuses(evidence: Evidence, head: Sheet, coverage: CoverageChange) -> None:
    base = np.full(len(head.codes), ABSENT, np.uint8)
    for results in {(s.catalog, s.statuses): s for s in evidence.base_sets}.values():
        base = np.minimum(base, aligned(head, evidence.sheet(results)))  # `passed` is the least.
    off_device = head.mask(_NOT_ON_THE_DEVICE)
    places = np.flatnonzero(off_device & (base == CODES["passed"])).tolist()
    for name, place in zip(head.names.at(places), places, strict=True):
        coverage.lost[name] = _lost(evidence, STATUSES[head.codes[place]])
    unknown = head.names.at(np.flatnonzero(off_device & (base == ABSENT)).tolist())
    if evidence.against == "base":
        coverage.to_ask += [name for name in unknown if not evidence.absent_on_base(name)]
    was_off_device = np.isin(base, [CODES[status] for status in _NOT_ON_THE_DEVICE])
    gained = np.flatnonzero(was_off_device & head.mask(("passed",))).tolist()
    if gained:
        ops = sorted({group.op for place in gained if (group := head.names.group(place))})
        coverage.notes.append(f"Coverage gained: {counted(len(gained), 'case')}, of {some(ops)}.")


def _compare_relaxations(evidence: Evidence, coverage: CoverageChange, base_open: bool) -> None:
    """A case that now passes only by a declared relaxation has lost precision that it had."""
    here: dict[str, set[str]] = {}
    for results in evidence.sound_sets:
        for name, needed in _relaxations(evidence, results, None).items():
            here.setdefault(name, set()).update(needed)
    # An older suite's report does not say, so what is stored is confirmed by a baseline run.
    stored = [results for results in evidence.base_sets if results.files is not None]
    there = _needed_by_passes(evidence, stored, here)
    asked = _needed_by_passes(evidence, evidence.baseline_sets, here)
    unasked = evidence.against == "base" and base_open
    for name, relaxed in here.items():
        if name in there and relaxed <= there[name]:
            continue
        if name not in asked and unasked and not evidence.baseline_was_asked(name):
            seen = any(evidence.sheet(results).statuses([name]) for results in stored)
            coverage.to_ask += [name] if name in there or not seen else []
        elif name in there:
            more = " and ".join(sorted(relaxed - there[name]))
            why = f"It passes only with {more} allowed, and without on {evidence.base_name}."
            coverage.lost[name] = Decision(Verdict.NEW, why, stored[-1].run_id)


def _relaxations(
    evidence: Evidence, results: ResultSet, names: Collection[str] | None
) -> dict[str, list[str]]:
    found = details(evidence.session, results, names)
    return {name: detail.relaxed for name, detail in found.items() if detail.relaxed}


def _needed_by_passes(
    evidence: Evidence, sets: Sequence[ResultSet], names: Collection[str]
) -> dict[str, set[str]]:
    needed: dict[str, set[str]] = {}
    for results in sets if names else ():
        relaxed = _relaxations(evidence, results, names)
        for name, status in evidence.sheet(results).statuses(names).items():
            if status == "passed":
                needed.setdefault(name, set()).update(relaxed.get(name, ()))
    return needed


def _gone(evidence: Evidence, head: Sheet, base: ResultSet, disabled: Collection[str]) -> list[str]:
    there = evidence.sheet(base)
    conform = evidence.job.plan.conform
    ran = there.mask(("passed",) if conform else ("passed", "failed"))
    places = np.flatnonzero(ran & (aligned(there, head) == ABSENT)).tolist()
    if places and conform:
        other = evidence.session.get_one(Job, base.job_id).plan
        # An approved change of the pipeline chose other cases on purpose.
        if not other.conform:
            return []
        if other.conform != conform:
            if other.conform != conform.model_copy(update={"ops": other.conform.ops}):
                return []
            ops = {group.op for group in head.names.grouping[0] if group}.union(conform.ops)
            places = [p for p in places if (group := there.names.group(p)) and group.op in ops]
    return [name for name in there.names.at(places) if name not in disabled]


def _confirm_gone(evidence: Evidence, gone: list[str], coverage: CoverageChange) -> None:
    """A worker's newer suite may have dropped the cases, so the base must still pass them now."""
    if evidence.against != "base":
        if gone:
            coverage.notes.append(f"No longer run: {counted(len(gone), 'case')}.")
        return
    answered = {}
    for results in evidence.baseline_sets if gone else ():
        answered.update(evidence.sheet(results).statuses(gone))
    for name in gone:
        if answered.get(name) == "passed":
            coverage.lost[name] = _lost(evidence, "absent")
        elif name not in answered and not evidence.baseline_was_asked(name):
            coverage.to_ask.append(name)


def _lost(evidence: Evidence, status: str) -> Decision:
    why = f"Coverage lost: it passes on {evidence.base_name}, and is {status} here."
    return Decision(Verdict.NEW, why, evidence.base_sets[-1].run_id)


def drift(before: Sequence[Mapping[str, Any]], after: Sequence[Mapping[str, Any]]) -> list[str]:
    """Sentences on the ops whose passing results are no longer bit for bit the same."""

    def label(summary: Mapping[str, Any]) -> str:
        return " ".join(filter(None, (summary[key] for key in ("op", "kind", "dtype", "variant"))))

    old = {label(summary): summary for summary in before}
    changed = [
        (label(new), was["worst_ulps"], new["worst_ulps"])
        for new in after
        if (was := old.get(label(new))) and was["digest"] != new["digest"]
    ]
    changed.sort(key=lambda change: -abs(change[2] - change[1]))
    kinds: dict[str, list[str]] = {}
    for name, was, now in changed:
        if abs(now - was) < _DRIFT_ULPS or max(was, now) < _DRIFT_RATIO * min(was, now):
            kinds.setdefault("Results changed, at the same precision", []).append(name)
        else:
            heading = "Precision fell" if now > was else "Precision rose"
            kinds.setdefault(heading, []).append(f"{name} ({was:.3g} to {now:.3g} ulps)")
    return [f"{heading}: {some(names)}." for heading, names in sorted(kinds.items())]
