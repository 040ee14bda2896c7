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

from benchmarks.metering import ALMOST_NOTHING, CONFORM, measure
from benchmarks.mutations.by_suite import new_executor, paired, reported_by
from benchmarks.mutations.every import MUTANTS
from benchmarks.mutations.mutant import Mutant
from benchmarks.mutations.scoring import score_opinfo, score_suite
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


def the_suite(label: str, ops: list[str], caught: int, folder: Path, *options: str) -> list[Pace]:
    conform = (*CONFORM, "--backend", "torch:cpu", "--jobs", "1", "--expectations", "shipped")
    run = (*conform, "--ops", ",".join(ops), "--json", str(folder / "report.json"), *options)
    start = min(measure(*conform, *ALMOST_NOTHING).cpu for _ in range(2))
    with tempfile.TemporaryDirectory() as cache:
        costs = {name: measure(*run, KERNELGATE_CACHE=cache) for name in ("cold", "warm")}
    cases = Report.read(folder / "report.json").cases
    ran = [find_case(case.id) for case in cases if case.status in ("passed", "failed", "xfailed")]
    with np.errstate(all="ignore"):
        elements = sum(case.kind.call(case).elements for case in ran)
    return [
        Pace(f"{label}, {name}", len(ran), elements, caught, start, cost.cpu)
        for name, cost in costs.items()
    ]


def pairs_alone(ops: list[str], faults: list[Mutant], folder: Path) -> list[Pace]:
    """Without the cases that cover pairs within a dtype, which are all small."""
    kept = {op: paired(find_op(op), find_op(op).dtypes) for op in ops}
    ids = {case.id for cases in kept.values() for case in cases}
    others = folder / "others.txt"
    others.write_text("\n".join(case.id for case in Selection(ops).cases() if case.id not in ids))
    executor = new_executor()
    caught = sum(len(reported_by(kept[fault.op], executor, [fault])) for fault in faults)
    return the_suite("pairs across dtypes alone", ops, caught, folder, f"--exclude-from={others}")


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
    with tempfile.TemporaryDirectory() as folder:
        ours = the_suite("kernelgate", chosen, score_suite(faults).caught(faults), Path(folder))
        ours += pairs_alone(chosen, faults, Path(folder))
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
