"""Scoring mutants with the suite's default cases, in this process."""

from collections.abc import Iterable, Sequence

from benchmarks.suite.mutations.mutant import Mutant
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.frameworks.torch.adapter import Backend
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.kinds.forward import KIND
from kernelgate_conformance.selection import Selection
from kernelgate_conformance.spec import Op


def new_executor() -> Executor:
    executor = Executor(Backend("cpu"))
    # A fused mutant stands for what the compiler made, so there is nothing to compile.
    executor.tables.modes["fusion"] = lambda call, args, attrs: call(*args, **attrs)
    return executor


def paired(op: Op, dtypes: Sequence[str]) -> list[Case]:
    """Forward cases in which each two classes meet in some one of these dtypes."""
    grids = [grid for grid in KIND.grids(op) if grid.depth != "deep"]
    return [Case(op, KIND, dtype, grid, row) for grid in grids for dtype, row in grid.rows(dtypes)]


def reported(
    executor: Executor,
    mutants: Sequence[Mutant],
    seed: int = 0,
    excluded: frozenset[str] = frozenset(),
) -> dict[Mutant, str]:
    """For mutants of one op and kind: the first case that fails each and passes the true kernel."""
    selection = Selection(
        ops=[mutants[0].op], kinds=[mutants[0].kind], seed=seed, excluded=excluded
    )
    return reported_by(selection.cases(), executor, mutants)


def reported_by(
    cases: Iterable[Case], executor: Executor, mutants: Sequence[Mutant]
) -> dict[Mutant, str]:
    found: dict[Mutant, str] = {}
    for case in cases:
        if len(found) == len(mutants):
            break
        if "derivative" in case.classes:
            continue  # A mutant's gradient is not itself differentiable, even a correct one's.
        trial = Trial(case, executor.declaration)
        for mutant in mutants:
            if mutant in found:
                continue
            with mutant.installed(executor.tables.calls):
                outcome = trial.judge(executor.answer(trial.request))
            if outcome.failures and trial.judge(executor.answer(trial.request)).status == "passed":
                found[mutant] = f"{case.id}: {outcome.failures[0].reason}"
    return found
