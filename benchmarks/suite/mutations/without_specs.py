"""Scores the mutants with the specs switched off: by the second oracle, and by a fixed tolerance.

Both get the suite's own inputs. Exits 1 if the second oracle reports a correct kernel.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Sequence

import click
import numpy as np
import torch

from benchmarks.suite.mutations.by_suite import new_executor
from benchmarks.suite.mutations.every import MUTANTS
from benchmarks.suite.mutations.mutant import Mutant
from kernelgate_conformance.calls import allowance
from kernelgate_conformance.calls.slicing import tensors_of
from kernelgate_conformance.device.calls import oracle
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.messages import Response
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.selection import Selection

_TOLERANCE = 0.01
_SECOND, _FIXED = "the second oracle", f"a tolerance of {_TOLERANCE}"


def _differs(got: Response, true: Response) -> bool:
    if got.status != "ok" or len(got.outputs) != len(true.outputs):
        return True
    with np.errstate(all="ignore"):
        return not all(
            (x.dtype, x.data.shape) == (y.dtype, y.data.shape)
            and np.allclose(x.data, y.data, _TOLERANCE, _TOLERANCE, equal_nan=True)
            for x, y in zip(got.outputs, true.outputs, strict=True)
        )


def _measure(executor: Executor, trial: Trial, true: Response) -> None:
    """Puts the second oracle's answers in the spec's place."""
    op, forms = trial.case.op, [(x.data.shape, x.dtype) for x in true.outputs]
    widens = not allowance.depends_on_dtype(op.name)
    measured = oracle.measure(executor, trial.request, False, widens, 32 if op.random else 1)
    inputs, ordered = tensors_of(trial.call), trial.call.attrs.get("sorted", True)
    trial.answers = allowance.answers(op.name, measured, forms, inputs, ordered=ordered)
    trial.flushed_answers, trial.call.period, trial.call.notes["oracle"] = [], None, "second"


def _reported(executor: Executor, mutants: Sequence[Mutant]) -> dict[tuple[str, Mutant], str]:
    found: dict[tuple[str, Mutant], str] = {}
    for case in Selection(ops=[mutants[0].op], kinds=[mutants[0].kind]).cases():
        left = [x for x in mutants if (_SECOND, x) not in found or (_FIXED, x) not in found]
        if not left:
            break
        trial = Trial(case, executor.declaration)
        true = executor.answer(trial.request)
        for mutant in left if true.status == "ok" else ():
            with mutant.installed(executor.tables.calls):
                got = executor.answer(trial.request)
            if _differs(got, true):
                found.setdefault((_FIXED, mutant), case.id)
            if (_SECOND, mutant) in found or (not mutant.correct and _is_same(got, true)):
                continue
            if "answers" not in vars(trial):
                _measure(executor, trial, true)
            if (failures := trial.judge(got).failures) and not trial.judge(true).failures:
                found[_SECOND, mutant] = f"{case.id}: {failures[0].reason}"
    return found


def _is_same(got: Response, true: Response) -> bool:
    bits = [[x.data.tobytes() for x in each.outputs] for each in (got, true)]
    return bits[0] == bits[1] and not (got.again or got.overwritten or _differs(got, true))


@click.command(help=__doc__)
@click.option("--ops", default="", help="Only the mutants of these ops.")
@click.option("--verbose", is_flag=True, help="Name the faults that escape.")
def main(ops: str, verbose: bool) -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    # A call from outside has no composite or fusion case.
    mutants = [x for x in MUTANTS if x.kind in ("forward", "gradient")]
    mutants = [x for x in mutants if not ops or x.op in ops.split(",")]
    groups, found, executor = defaultdict(list), {}, new_executor()
    for mutant in mutants:
        groups[mutant.op, mutant.kind].append(mutant)
    for group in groups.values():
        found |= _reported(executor, group)
    for mutant in mutants:
        if mutant.correct and (_SECOND, mutant) in found:
            click.echo(f"FALSE ALARM {mutant}\n  {found[_SECOND, mutant]}")
        elif verbose and not mutant.correct and (_SECOND, mutant) not in found:
            click.echo(f"ESCAPED {mutant}")
    for judge in (_SECOND, _FIXED):
        for name, correct in (("faults", False), ("correct kernels", True)):
            among = [mutant for mutant in mutants if mutant.correct == correct]
            count = sum((judge, mutant) in found for mutant in among)
            click.echo(f"{judge} reports {count} of {len(among)} {name}")
    sys.exit(any(mutant.correct and judge == _SECOND for judge, mutant in found))


if __name__ == "__main__":
    main()
