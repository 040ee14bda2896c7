"""Recomputes the failures that the shipped expectations excuse, without the suite's references.

    python -m tools.audit REPORT.json... [--only FRAMEWORK] [--ops a,b]

For each entry, op, kind, dtype and kind of failure in the reports, it runs the worst case again,
and its shrunk form, and recomputes the worst element of each. A failure that is not of a number,
such as a crash, is looked up in the other frameworks' reports instead.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.causes import classes_of
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.expectations.read import expectation_files, read_entries
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.judging.shrink import shrink
from kernelgate_conformance.report import CaseResult, Report
from kernelgate_conformance.session import Session
from tools.audit.verdicts import CONFIRMED, Verdict, examine

_OF_AN_ELEMENT = ("value", "special", "zero-sign")
_WITNESSED = "not a number; another framework passes the case"
_ALONE = "not a number; no other framework passes the case"
_GONE = "did not fail again"


def cases_of(entry: Entry, cases: list[CaseResult]) -> list[CaseResult]:
    """Those that the entry skipped or may have excused. A report has only a case's worst failure,
    so if the entry names none of those, any failing case will do."""
    matching = [
        case
        for case in cases
        if entry.concerns(case.op, case.kind)
        and (not entry.dtype or case.dtype in entry.dtype)
        and (case.status == "skipped" if entry.skip else case.failure)
        and all(classes_of(case.id).get(axis) in labels for axis, labels in entry.classes.items())
    ]
    return [case for case in matching if case.failure in entry.failure] or matching


def groups(framework: str, reports: list[Report]) -> Iterator[list[CaseResult]]:
    own = [report for report in reports if report.backend == f"{framework}:cpu"]
    failing = [case for report in own for case in report.cases if case.failure]
    for entry in read_entries(expectation_files("shipped", framework)):
        found: dict[object, list[CaseResult]] = {}
        for case in cases_of(entry, failing):
            found.setdefault((case.op, case.kind, case.dtype, case.failure), []).append(case)
        yield from found.values()


def recomputed(case_id: str, session: Session) -> Iterator[Verdict]:
    trial = Trial(find_case(case_id), session.declaration)
    (response,) = session.run([trial.request])
    failures = [failure for failure in trial.judge(response).failures if failure.place]
    if not failures:
        yield Verdict(_GONE)
    for failure in failures:
        yield examine(trial, response, failure)
        smaller, _ = shrink(trial, failure, session.run)
        if smaller is not trial:
            (again,) = session.run([smaller.request])
            for each in smaller.judge(again).failures:
                if each.kind == failure.kind:
                    yield examine(smaller, again, each)


def audit(framework: str, reports: list[Report], ops: list[str]) -> Counter[str]:
    others = [report for report in reports if report.backend != f"{framework}:cpu"]
    passing = {case.id for report in others for case in report.cases if case.status == "passed"}
    tally: Counter[str] = Counter()
    seen: set[str] = set()
    with Session(find_backend(f"{framework}:cpu"), timeout=20) as session:
        for group in sorted(groups(framework, reports), key=lambda cases: cases[0].op):
            worst = max(group, key=lambda case: case.error_ulps or 0)
            if worst.id in seen or (ops and worst.op not in ops):
                continue
            seen.add(worst.id)
            if worst.failure in _OF_AN_ELEMENT:
                try:
                    verdicts = list(recomputed(worst.id, session))
                except Exception as error:  # one definition's gap should not cost the whole run
                    verdicts = [Verdict("could not be recomputed", repr(error))]
            else:
                witnessed = any(case.id in passing for case in group)
                verdicts = [Verdict(_WITNESSED if witnessed else _ALONE, worst.failure or "")]
            for verdict in verdicts:
                tally[verdict.finding] += 1
                if verdict.finding not in (CONFIRMED, _WITNESSED):
                    print(f"{framework} {worst.id}: {verdict.finding}\n    {verdict.evidence}")
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path)
    parser.add_argument("--only", metavar="FRAMEWORK", help="the others' reports only bear witness")
    parser.add_argument("--ops", default=[], type=lambda text: text.split(","))
    arguments = parser.parse_args()
    reports = [Report.read(path) for path in arguments.reports]
    found = {report.backend.partition(":")[0] for report in reports}
    findings: set[str] = set()
    for framework in [arguments.only] if arguments.only else sorted(found):
        tally = audit(framework, reports, arguments.ops)
        print(f"{framework}: {dict(tally.most_common())}", flush=True)
        findings |= tally.keys()
    return int(bool(findings - {CONFIRMED, _WITNESSED, _ALONE, _GONE}))


if __name__ == "__main__":
    raise SystemExit(main())
