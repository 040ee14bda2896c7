"""The suite beside PyTorch's OpInfo under pytest, on the same ops, by the CPU time of a whole run.

Rates are net of what it takes to start (imports, collection), which is shown too.
"""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from benchmarks.suite.metering import ALMOST_NOTHING, CONFORM, measure
from benchmarks.suite.mutations.by_suite import paired
from benchmarks.suite.mutations.every import MUTANTS
from benchmarks.suite.mutations.mutant import Mutant
from benchmarks.suite.mutations.scoring import score_opinfo, score_suite
from kernelgate_conformance.catalog import find_case, find_op
from kernelgate_conformance.report import Report
from kernelgate_conformance.selection import Selection

_SAME_NAME = """abs add atan2 cos erf exp log pow remainder sigmoid argmax cumsum logsumexp mean
    softmax sum flip gather index_select sort topk tril matmul"""
# The suite's name to OpInfo's.
OPS = {
    **{op: op for op in _SAME_NAME.split()},
    "concat": "cat",
    **{op: f"nn.functional.{op}" for op in ("conv2d", "gelu", "layer_norm")},
}


@dataclass
class Pace:
    name: str
    cases: int
    #: In the inputs of those cases, each counted once.
    elements: int
    caught: int
    start: float
    total: float

    def rates(self) -> tuple[float, float, float]:
        net = self.total - self.start
        return self.cases / net, self.elements / net, 60 * self.caught / net

    def __str__(self) -> str:
        cases, elements, faults = self.rates()
        return (
            f"{self.name}: {self.cases} cases in {self.total:.1f} CPU-s, {self.start:.1f} of it"
            f" starting: {cases:.0f} cases and {elements / 1e6:.1f} million elements a second;"
            f" {self.caught} faults caught, {faults:.0f} a CPU minute"
        )


def the_suite(
    label: str, ops: list[str], faults: list[Mutant], excluded: frozenset[str] = frozenset()
) -> list[Pace]:
    caught = score_suite(faults, excluded=excluded).caught(faults)
    conform = (*CONFORM, "--backend", "torch:cpu", "--jobs", "1", "--expectations", "shipped")
    start = min(measure(*conform, *ALMOST_NOTHING).cpu for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        report, left_out = Path(folder, "report.json"), Path(folder, "excluded.txt")
        left_out.write_text("\n".join(excluded))
        run = (*conform, "--ops", ",".join(ops), f"--json={report}", f"--exclude-from={left_out}")
        costs = {name: measure(*run, KERNELGATE_CACHE=folder) for name in ("cold", "warm")}
        cases = Report.read(report).cases
    ran = [find_case(case.id) for case in cases if case.status in ("passed", "failed", "xfailed")]
    with np.errstate(all="ignore"):
        elements = sum(case.kind.call(case).elements for case in ran)
    return [
        Pace(f"{label}, {name}", len(ran), elements, caught, start, cost.cpu)
        for name, cost in costs.items()
    ]


def within_a_dtype(ops: list[str]) -> frozenset[str]:
    """The ids of the cases that repeat pairs within a dtype, which are all small."""
    across = {case.id for op in map(find_op, ops) for case in paired(op, op.dtypes)}
    return frozenset(case.id for case in Selection(ops).cases()) - across


def opinfo(ops: list[str], caught: int) -> Pace:
    tests = str(Path(__file__).with_name("opinfo_cases.py"))
    pytest = ("-m", "pytest", "-qs", "--noconftest", "-c", os.devnull, "-pno:cacheprovider", tests)
    names = ",".join(OPS[op] for op in ops)
    start = measure(*pytest, "--collect-only", OPINFO_NAMES=names)
    run = measure(*pytest, OPINFO_NAMES=names)
    cases, elements = (
        sum(map(int, re.findall(rf"{name}=(\d+)", run.output))) for name in ("samples", "elements")
    )
    return Pace("OpInfo", cases, elements, caught, start.cpu, run.cpu)


@click.command(help=__doc__)
@click.option("--op", "ops", multiple=True, type=click.Choice(list(OPS)), help="Only this op.")
def main(ops: tuple[str, ...]) -> None:
    chosen = list(ops or OPS)
    faults = [m for m in MUTANTS if m.op in chosen and m.kind == "forward" and not m.correct]
    click.echo(f"{len(chosen)} ops with {len(faults)} faults, load {os.getloadavg()[0]:.1f}")
    ours = the_suite("kernelgate", chosen, faults)
    ours += the_suite("pairs across dtypes alone", chosen, faults, within_a_dtype(chosen))
    theirs = opinfo(chosen, score_opinfo(faults).caught(faults))
    click.echo(theirs)
    for pace in ours:
        cases, elements, caught = (
            f"{mine / peer:.1f}" if peer else "undefined"
            for mine, peer in zip(pace.rates(), theirs.rates(), strict=True)
        )
        gross = (pace.cases / pace.total) / (theirs.cases / theirs.total)
        click.echo(
            f"{pace}\n  ratio of cases {cases} (target 10; {gross:.1f} with the start counted),"
            f" of elements {elements}, of faults {caught} (target 20)"
        )


if __name__ == "__main__":
    main()
