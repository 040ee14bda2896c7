"""Writes docs/known-defects.md from the shipped expectations and the reports of runs.

    python -m tools.defects_table REPORT.json...

Each entry's reproducer is a case from the reports, which is run again to see that it fails.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from kernelgate_conformance.backends import find_backend
from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.causes import classes_of
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.expectations.read import expectation_files, read_entries
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.report import CaseResult, Report
from kernelgate_conformance.session import Session

FRAMEWORKS = {"paddle": "Paddle", "torch": "PyTorch", "jax": "JAX", "mlx": "MLX"}
HEADER = """\
# Known defects

What the suite finds in the frameworks' own CPU kernels, on x86-64. Each row is an entry
under `conformance/kernelgate_conformance/known_defects/`: in `FRAMEWORK.yml` for forward cases, and
in `FRAMEWORK/kinds.yml` for the other kinds. `--expectations shipped` reads both.
[Expectations](expectations.md#the-shipped-files) says on which seeds they have been tried, and how
the failures were checked against mpmath.

A defect is a result outside the [bound](bounds.md) or a broken documented behaviour. What a
framework documents is a [convention](backends.md#conventions) instead. The descriptions are
model-written, and none has been reported upstream. Their figures are measured, but a cause is
inferred from the results, and may be wrong.

To see one, give its case to `repro`, which shrinks it and prints a script:

```sh
kernelgate repro --backend FRAMEWORK:cpu CASE > repro.py && python repro.py
```

`tools/defects_table.py` writes this page, and runs each case to see that it fails.
"""
_ATTEMPTS = 12
_SILENT = " (corrupts memory without always failing)"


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


def fails(entry: Entry, case_id: str, session: Session) -> bool:
    trial = Trial(find_case(case_id), session.declaration)
    (response,) = session.run([trial.request])
    return any(map(entry.names, trial.judge(response).failures))


def reproducer(entry: Entry, cases: list[CaseResult], session: Session) -> str:
    def rank(case: CaseResult) -> tuple[object, ...]:
        """Best is a case that quotes this entry and no other, and that needs no seed."""
        quoted = entry.reason in (case.reason or "")
        return not quoted, case.op != entry.op[0], "@" in case.id, len(case.id)

    candidates = [case.id for case in sorted(cases_of(entry, cases), key=rank)[:_ATTEMPTS]]
    if entry.skip:  # its cases may spoil the process
        with Session(session.backend) as apart:
            found = next((each for each in candidates if fails(entry, each, apart)), None)
    else:
        found = next((each for each in candidates if fails(entry, each, session)), None)
    if found:
        return f"`{found}`"
    if entry.skip and candidates:
        return f"`{candidates[0]}`{_SILENT}"
    raise SystemExit(f"{entry.where}: no case in these reports shows this defect")


def table(framework: str, reports: list[Report]) -> Iterator[str]:
    known = [case for report in reports for case in report.cases if case.status != "passed"]
    entries = read_entries(expectation_files("shipped", framework))
    yield f"## {FRAMEWORKS[framework]} {reports[0].versions[framework]}\n"
    yield "| Op | Dtypes | Defect | Case |\n|---|---|---|---|"
    with Session(find_backend(f"{framework}:cpu")) as session:
        for entry in sorted(entries, key=lambda x: (x.kind != ("forward",), x.kind, x.op)):
            kinds = "" if entry.kind in ((), ("forward",)) else f" ({', '.join(entry.kind)})"
            reason = entry.reason.replace("|", "\\|").replace("*", "\\*").replace("<", "\\<")
            cells = [", ".join(entry.op) + kinds, ", ".join(entry.dtype) or "all", reason]
            yield f"| {' | '.join(cells)} | {reproducer(entry, known, session)} |"
    yield ""


def main() -> None:
    reports = [Report.read(Path(name)) for name in sys.argv[1:]]
    lines = [HEADER]
    for framework in FRAMEWORKS:
        lines += table(framework, [each for each in reports if each.backend == f"{framework}:cpu"])
    (Path(__file__).parent.parent / "docs" / "known-defects.md").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
