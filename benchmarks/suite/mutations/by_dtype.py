"""Each forward fault again, in one dtype at a time, as if only that dtype's kernel had it.

A fault counts in a dtype if the default run shows it there, or a run that covers every pair of
classes within that dtype, long shapes included.
"""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

import click
import torch

from benchmarks.suite.mutations.by_suite import new_executor, paired, reported_by
from benchmarks.suite.mutations.every import MUTANTS
from benchmarks.suite.mutations.mutant import Mutant
from kernelgate_conformance.catalog import find_op
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.kinds.forward import KIND, THOROUGH

PAIRS, DEFAULT, WIDER = "pairs", "default", "wider"


def catches(executor: Executor, faults: Sequence[Mutant]) -> Iterator[tuple[Mutant, str, str]]:
    """For faults of one op: each with a dtype, and the smallest set of cases that shows it."""
    op = find_op(faults[0].op)
    pairs, default = paired(op, op.dtypes), KIND.cases(op)
    for dtype in op.dtypes:
        left, tried = list(faults), set()
        for name, cases in ((PAIRS, pairs), (DEFAULT, default), (WIDER, paired(op, [dtype]))):
            fresh = [case for case in cases if case.dtype == dtype and case.id not in tried]
            tried |= {case.id for case in fresh}
            for fault in reported_by(fresh, executor, left):
                left.remove(fault)
                yield fault, dtype, name


@click.command(help=__doc__)
def main() -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    faults = [each for each in MUTANTS if each.kind == "forward" and not each.correct]
    executor = new_executor()
    thorough, others = Counter[str](), Counter[str]()
    for op in dict.fromkeys(fault.op for fault in faults):
        for fault, dtype, by in catches(executor, [each for each in faults if each.op == op]):
            (thorough if dtype in THOROUGH else others)[by] += 1
            if by == WIDER:
                click.echo(f"ESCAPED in {dtype}: {fault}")
    for name, count in ((", ".join(THOROUGH), thorough), ("other dtypes", others)):
        caught = count[PAIRS] + count[DEFAULT]
        click.echo(
            f"{name}: the default run catches {caught} of {count.total()}"
            f" ({caught / count.total():.1%}), and pairs across dtypes alone {count[PAIRS]}"
        )


if __name__ == "__main__":
    main()
