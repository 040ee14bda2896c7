"""The op's own result, and the calls that it must refuse."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from kernelgate_conformance.answers import Answer, MustRaise
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.inputs.grid import Grid, Labels
from kernelgate_conformance.kinds import _derived, _numbers
from kernelgate_conformance.spec import Op

# Each dtype has a kernel of its own, with its own mistakes, and models run on these.
THOROUGH = ("float16", "bfloat16", "float32")


@cache
def _grids(op: Op) -> list[Grid]:
    grids = [*op.grids, *_numbers.grids(op), *_derived.grids(op)]
    if not op.refusals:
        return grids
    dtype = next((x for x in ("float32", "int32") if x in op.dtypes), op.dtypes[0])
    refusals = Grid(lambda d: op.refusals[d["refuse"]](d), dtypes=[dtype], refuse=[*op.refusals])
    return [*grids, refusals]


class Forward(Kind):
    name = "forward"

    def grids(self, op: Op) -> Sequence[Grid]:
        return () if op.only_kind else _grids(op)

    def rows(self, op: Op, grid: Grid, depth: str) -> list[Labels]:
        rows = super().rows(op, grid, depth)
        thorough = [x for x in THOROUGH if x in op.dtypes and depth != "quick"]
        return rows + [row for dtype in thorough for row in grid.rows_within(dtype, rows)]

    def answers(self, case: Case, call: Call, conventions: Mapping[str, Any]) -> list[Answer]:
        if "refuse" in case.classes:
            return [MustRaise(case.classes["refuse"])]
        if "numbers" in case.classes:
            return _numbers.answers(case.op, call, case.context(conventions))
        return super().answers(case, call, conventions)


KIND = Forward()
