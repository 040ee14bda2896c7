"""Writes docs/known-defects.md from the shipped expectations and the reports of runs.

    python benchmarks/defects_table.py REPORT.json...

Each entry's reproducer is a case that it matches and that failed in one of the reports.
"""

import contextlib
import sys
from pathlib import Path

from kernelgate_conformance.catalog import find_case
from kernelgate_conformance.errors import SuiteError
from kernelgate_conformance.expectations.entries import Entry
from kernelgate_conformance.expectations.read import expectation_files, read_entries
from kernelgate_conformance.output.causes import classes_of
from kernelgate_conformance.report import CaseResult, Report

FRAMEWORKS = {"paddle": "Paddle", "torch": "PyTorch", "jax": "JAX", "mlx": "MLX"}
HEADER = """\
# Known defects

What the suite finds in the frameworks' own CPU kernels, on x86-64 with AVX2. Each row is an entry
under `conformance/kernelgate_conformance/known_defects/`: in `FRAMEWORK.yml` for forward cases, and
in `FRAMEWORK/kinds.yml` for the other kinds. `--expectations shipped` reads both, and
[expectations](expectations.md#the-shipped-files) says on which seeds they have been tried.

A defect is a result outside the [bound](bounds.md) or a broken documented behaviour. The
explanations are model-written, mostly inferred from the results, and none has been reported
upstream.

To see one, give its case to `repro`:

```sh
kernelgate repro --backend FRAMEWORK:cpu CASE > repro.py && python repro.py
```

`benchmarks/defects_table.py` writes this page.
"""


def cases_of(entry: Entry, cases: list[CaseResult]) -> list[CaseResult]:
    """Those that the entry skipped, or whose worst failure it names."""
    return [
        case
        for case in cases
        if entry.concerns(case.op, case.kind)
        and (not entry.dtype or case.dtype in entry.dtype)
        and (entry.skip or not entry.failure or case.failure in entry.failure)
        and (case.status == "skipped" if entry.skip else case.failure)
        and all(classes_of(case.id).get(axis) in labels for axis, labels in entry.classes.items())
    ]


def example(entry: Entry, cases: list[CaseResult]) -> str:
    matching = cases_of(entry, cases)
    for case in sorted(matching, key=lambda case: ("@" in case.id, len(case.id))):
        with contextlib.suppress(SuiteError):  # an older report may name a case that has gone
            return f"`{find_case(case.id).id}`"
    return "not in the runs behind this page"


def main() -> None:
    reports = [Report.read(Path(name)) for name in sys.argv[1:]]
    lines = [HEADER]
    for framework, title in FRAMEWORKS.items():
        own = [report for report in reports if report.backend == f"{framework}:cpu"]
        known = [c for report in own for c in report.cases if c.status != "passed"]
        lines += [f"## {title} {own[0].versions[framework]}\n"]
        lines += ["| Op | Dtypes | Defect | Case |", "|---|---|---|---|"]
        entries = read_entries(expectation_files("shipped", framework))
        for entry in sorted(
            entries, key=lambda each: (each.kind != ("forward",), each.kind, each.op)
        ):
            kinds = "" if entry.kind == ("forward",) else f" ({', '.join(entry.kind)})"
            reason = entry.reason.replace("|", "\\|").replace("*", "\\*").replace("<", "\\<")
            cells = [", ".join(entry.op) + kinds, ", ".join(entry.dtype) or "all", reason]
            lines.append(f"| {' | '.join(cells)} | {example(entry, known)} |")
        lines.append("")
    (Path(__file__).parent.parent / "docs" / "known-defects.md").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
