"""Facts about a run that no failure shows, as sentences."""

from collections import Counter
from collections.abc import Iterable

from kernelgate_conformance.report import CaseResult, Report


def subject(report: Report) -> str:
    return f"{report.backend} {report.variant}" if report.variant else report.backend


def remarks(report: Report) -> list[str]:
    found = []
    if fallen := [case for case in report.cases if case.status == "fallback"]:
        ops = {case.op for case in fallen}
        among = [case for case in report.cases if case.op in ops]
        found.append(f"Cases that fell back to the CPU: {_shares(fallen, among)}")
    if compiled := [case for case in report.cases if "fused" in (case.notes or {})]:
        fired = [case for case in compiled if (case.notes or {})["fused"].startswith("yes")]
        found.append(f"Cases in which a fusion fired: {_shares(fired, compiled)}")
    return found


def _shares(some: Iterable[CaseResult], among: Iterable[CaseResult]) -> str:
    part, whole = (Counter(case.op for case in cases) for cases in (some, among))
    return ", ".join(f"{op} {part[op]}/{count}" for op, count in whole.items())
