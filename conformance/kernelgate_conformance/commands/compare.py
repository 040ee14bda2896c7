"""`kernelgate compare`: what changed between two reports, or two files of timings."""

import json
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.report import CaseResult, OpSummary, Report, ReportError
from kernelgate_conformance.selection import read_text
from kernelgate_conformance.timings import Change, Timings, TimingsError, changes

FAILING = frozenset({"failed", "crashed", "timeout", "xfailed"})
PASSING = frozenset({"passed", "xpassed"})

_SHOWN = 30

Group = tuple[str, str, str]


@dataclass
class Drift:
    """An op, kind and dtype in which the same cases passed twice, with other bits."""

    before: OpSummary
    after: OpSummary

    def __str__(self) -> str:
        a, b = self.before, self.after
        return (
            f"{a.op} {a.kind} {a.dtype}: worst {a.worst_ulps:g} to {b.worst_ulps:g} ulps,"
            f" mean {a.mean_ulps:g} to {b.mean_ulps:g}"
        )


@dataclass
class ReportChanges:
    newly_failing: list[CaseResult] = field(default_factory=list)
    #: Passed before, and now falls back, is unsupported or skipped, or is absent.
    no_longer_covered: list[CaseResult] = field(default_factory=list)
    #: Passed before without one of the relaxations that it now needs.
    newly_relaxed: list[CaseResult] = field(default_factory=list)
    #: Kernels, each with the dtypes in which the device registered it and now does not.
    no_longer_registered: list[str] = field(default_factory=list)
    newly_passing: list[CaseResult] = field(default_factory=list)
    newly_covered: list[CaseResult] = field(default_factory=list)
    numbers_changed: list[Drift] = field(default_factory=list)
    #: How many ops, kinds and dtypes had the same passing cases, and so could show a drift.
    compared: int = 0
    remarks: list[str] = field(default_factory=list)

    @property
    def regressed(self) -> bool:
        lost = self.no_longer_covered or self.no_longer_registered
        return bool(self.newly_failing or self.newly_relaxed or lost)

    def text(self) -> str:
        return "\n".join(
            [
                *self.remarks,
                *_by_op("Newly failing", self.newly_failing),
                *_by_op("No longer covered", self.no_longer_covered),
                *_by_op("Newly in need of a relaxation", self.newly_relaxed),
                *_section("No longer registered", self.no_longer_registered),
                *_by_op("Newly passing", self.newly_passing),
                *_by_op("Newly covered", self.newly_covered),
                *_section("Numbers changed while still passing", self.numbers_changed),
                f"Precision changed in {len(self.numbers_changed)} of the {self.compared}"
                " combinations of op, kind and dtype that passed the same cases.",
            ]
        )


@dataclass
class TimingChanges:
    slower: list[Change]
    faster: list[Change]
    same: list[Change]
    no_longer_timed: list[str]
    remarks: list[str]

    @property
    def regressed(self) -> bool:
        return bool(self.slower or self.no_longer_timed)

    def text(self) -> str:
        noise = statistics.median(x.noise for x in (*self.slower, *self.faster, *self.same))
        return "\n".join(
            [
                *self.remarks,
                *_section("Slower", self.slower),
                *_section("No longer timed", self.no_longer_timed),
                *_section("Faster", self.faster),
                f"{len(self.slower)} slower, {len(self.faster)} faster,"
                f" {len(self.same)} within the noise, which is typically {noise:.2f} times.",
            ]
        )


def compare_files(first: Path, second: Path, threshold: float) -> ReportChanges | TimingChanges:
    base, head = read_results(first), read_results(second)
    if isinstance(base, Report) and isinstance(head, Report):
        return compare_reports(base, head)
    if isinstance(base, Timings) and isinstance(head, Timings):
        return compare_timings(base, head, threshold)
    raise SuiteError(f"of {first} and {second}, one is a report and the other holds timings")


def read_results(path: Path) -> Report | Timings:
    text = read_text(path)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SuiteError(f"{path}: not JSON: {error}") from None
    try:
        timed = isinstance(data, dict) and "timings" in data
        return Timings.parse(text) if timed else Report.from_dict(data)
    except (ReportError, TimingsError) as error:
        raise SuiteError(f"{path}: {error}") from None


def to_json(found: ReportChanges | TimingChanges) -> dict[str, Any]:
    return {"format": 1, "regressed": found.regressed, **asdict(found)}


def compare_reports(base: Report, head: Report) -> ReportChanges:
    if base.seed != head.seed:
        raise SuiteError(f"the seeds differ ({base.seed} and {head.seed}), so no case is in both")
    found = ReportChanges(
        remarks=_remarks(base, head, "backend", "variant", "profile", "depth", "shard")
    )
    found.remarks += [
        f"The {which} report is incomplete."
        for which, report in (("first", base), ("second", head))
        if not report.complete
    ]
    earlier = {case.id: case for case in base.cases}
    for case in head.cases:
        before = earlier.pop(case.id, None)
        was = before.status if before else "absent"
        if case.status in FAILING:
            # A known failure that arrives with its case is no regression.
            if was in PASSING or (case.status != "xfailed" and was not in FAILING - {"xfailed"}):
                found.newly_failing.append(case)
        elif case.status in PASSING:
            if was not in PASSING:
                (found.newly_passing if was in FAILING else found.newly_covered).append(case)
            # A report from before kernels were recorded does not say what its cases needed.
            elif (
                before
                and base.kernel_evidence
                and {*(case.relaxed or ())} - {*(before.relaxed or ())}
            ):
                found.newly_relaxed.append(case)
        elif was in PASSING:
            found.no_longer_covered.append(case)
    found.no_longer_covered += [
        CaseResult(case.id, case.op, case.dtype, case.kind, "absent")
        for case in earlier.values()
        if case.status in PASSING
    ]
    found.no_longer_registered = _no_longer_registered(base, head)
    pairs = _comparable(base, head)
    found.compared = len(pairs)
    found.numbers_changed = [Drift(a, b) for a, b in pairs if a.digest != b.digest]
    found.numbers_changed.sort(key=lambda drift: drift.before.worst_ulps - drift.after.worst_ulps)
    return found


def compare_timings(base: Timings, head: Timings, threshold: float) -> TimingChanges:
    found, timed = changes(base, head, threshold), {each.id for each in head.timings}
    if not found:
        raise SuiteError("no case was timed in both files")
    slower, faster, same = (
        [x for x in found if x.verdict == v] for v in ("slower", "faster", "same")
    )
    lost = [each.id for each in base.timings if each.id not in timed]
    return TimingChanges(
        slower, faster[::-1], same, lost, _remarks(base, head, "backend", "variant")
    )


def _no_longer_registered(base: Report, head: Report) -> list[str]:
    if base.kernels is None or head.kernels is None or base.backend != head.backend:
        return []
    now = {kernel.name: kernel.dtypes for kernel in head.kernels}
    return [
        " ".join([kernel.name, *lost])
        for kernel in base.kernels
        if (lost := [x for x in kernel.dtypes if x not in now.get(kernel.name, ())])
        or kernel.name not in now
    ]


def _comparable(base: Report, head: Report) -> list[tuple[OpSummary, OpSummary]]:
    """A digest covers the cases that passed, so it compares only where those are the same."""

    def passing(report: Report) -> dict[Group, list[str]]:
        groups: dict[Group, list[str]] = {}
        for case in report.cases:
            if case.status in PASSING:
                groups.setdefault(_group(case), []).append(case.id)
        return groups

    before, after, earlier = passing(base), passing(head), {_group(x): x for x in base.ops}
    return [
        (earlier[key], summary)
        for summary in head.ops
        if (key := _group(summary)) in earlier and before.get(key) == after.get(key)
    ]


def _group(record: CaseResult | OpSummary) -> Group:
    return record.op, record.kind, record.dtype


def _remarks(base: Report | Timings, head: Report | Timings, *names: str) -> list[str]:
    before, after = (
        {**{x: getattr(each, x) for x in names}, **each.versions} for each in (base, head)
    )
    return [
        f"{name}: {before.get(name) or 'none'} to {after.get(name) or 'none'}"
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def _by_op(title: str, cases: Sequence[CaseResult]) -> list[str]:
    """One line for each op and kind, with its first case as the example."""
    groups: dict[tuple[str, str], list[CaseResult]] = {}
    for case in cases:
        groups.setdefault((case.op, case.kind), []).append(case)
    lines = []
    for (op, kind), group in groups.items():
        counts = ", ".join(f"{n} in {x}" for x, n in Counter(c.dtype for c in group).items())
        first = group[0]
        detail = "" if first.status in PASSING else f" ({first.status}) {first.reason or ''}"
        lines.append(
            f"{op} {kind}: {counts}\n    {first.id}{' '.join(['', *detail.split()])[:300]}"
        )
    return _section(title, lines, len(cases))


def _section(title: str, items: Sequence[object], count: int | None = None) -> list[str]:
    if not items:
        return []
    more = [f"  and {len(items) - _SHOWN} more; --json lists all"] if len(items) > _SHOWN else []
    return [f"{title} ({count or len(items)}):", *(f"  {each}" for each in items[:_SHOWN]), *more]
