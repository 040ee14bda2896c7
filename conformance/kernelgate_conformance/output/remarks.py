"""Facts about a run that no failure shows, as sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from kernelgate_conformance.causes import Cause
from kernelgate_conformance.kernel_coverage import headline
from kernelgate_conformance.report import CaseResult, Report

_OPS_LISTED = 20
_LARGE = re.compile("extent=|size=past-int32")


def subject(report: Report) -> str:
    return f"{report.backend} {report.variant}" if report.variant else report.backend


def framework_note(report: Report, cause: Cause) -> list[str]:
    cpu, defect = f"{report.backend.partition(':')[0]}:cpu", cause.framework_defect
    return [f"The framework's, since {cpu} does this too. {defect}"] if defect else []


def precision_text(precision: Mapping[str, str]) -> str:
    return ", ".join(f"{name} in {op}" for op, name in precision.items())


def remarks(report: Report) -> list[str]:
    found = []
    if fallen := [case for case in report.cases if case.status == "fallback"]:
        ops = {case.op for case in fallen}
        among = [case for case in report.cases if case.op in ops]
        many = f"{len(fallen)}, in {len(ops)} ops; `kernelgate coverage` has them by op"
        shares = _shares(fallen, among) if len(ops) <= _OPS_LISTED else many
        found.append(f"Cases that fell back to the CPU: {shares}")
    if compiled := [case for case in report.cases if "fused" in (case.notes or {})]:
        fired = [case for case in compiled if (case.notes or {})["fused"].startswith("yes")]
        found.append(f"Cases in which a fusion fired: {_shares(fired, compiled)}")
    if relaxed := Counter(name for case in report.cases for name in case.relaxed or ()):
        counts = ", ".join(f"{count} by {name}" for name, count in relaxed.items())
        found.append(f"Cases that pass only by a declared relaxation: {counts}")
    if {*(report.precision or {}).values()} - {"float32"}:
        found.append(f"Float32 products were measured as: {precision_text(report.precision or {})}")
    oracles = Counter((case.notes or {}).get("oracle") for case in report.cases)
    if report.calls is not None:
        found.append(
            f"{oracles['exact']} cases were judged by a spec's exact oracle, and "
            f"{oracles['second']} by the second oracle, which cannot see a bug that the CPU shares."
        )
    if short := [x for x in report.cases if (x.reason or "").endswith("GiB of memory")]:
        ops = {case.op for case in short}
        large = [case for case in report.cases if case.op in ops and _LARGE.search(case.id)]
        many = f"{len(short)}, in {len(ops)} ops; each one's reason says how much it needs"
        shares = _shares(short, large) if len(ops) <= _OPS_LISTED else many
        found.append(f"Large cases that did not run, for lack of memory: {shares}")
    return found + _without_helpers(report) + _kernels(report)


def _without_helpers(report: Report) -> list[str]:
    counts = Counter(
        (case.notes["without"], case.status == "skipped")
        for case in report.cases
        if case.notes and "without" in case.notes
    )
    effects = {True: "were skipped", False: "ran with fewer views"}
    return [
        f"Because {name} is broken, "
        + " and ".join(
            f"{counts[name, x]} cases {text}" for x, text in effects.items() if counts[name, x]
        )
        + "."
        for name in dict.fromkeys(name for name, _ in counts)
    ]


def _kernels(report: Report) -> list[str]:
    found = []
    if report.kernels is not None:
        found.append(f"{headline(report.kernels)}; `kernelgate coverage` lists the rest.")
    elif report.kernel_evidence:
        found.append("This backend cannot know which of its kernels ran.")
    if report.kinds and "gradient" not in report.kinds:
        found.append("No gradient kernel was run; --kinds forward,gradient runs them.")
    return found


def _shares(some: Iterable[CaseResult], among: Iterable[CaseResult]) -> str:
    part, whole = (Counter(case.op for case in cases) for cases in (some, among))
    return ", ".join(f"{op} {part[op]}/{count}" for op, count in whole.items())
