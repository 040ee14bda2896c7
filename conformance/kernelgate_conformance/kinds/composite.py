"""The op as the framework decomposes it into simpler ones, forward and backward."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from kernelgate_conformance.answers import Answer, Near
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.kinds import gradient
from kernelgate_conformance.kinds._sampling import SmallSample
from kernelgate_conformance.spec import Op

_FORWARD_VALUES = ("ordinary", "near-zero", "large", "ties", "offset", "masked", "near-one")
#: Differentiating a decomposition can give an exact derivative a rounded route, as in 6 * (1/6).
_DETOUR_ULPS = 4


@cache
def _grids(op: Op) -> list[Grid]:
    """A program's inputs are dense, so layouts are left out."""
    grids = [grid for grid in op.grids if grid is op.grids[0] or "scalar" in grid.axes]
    found: list[Grid] = [
        SmallSample.of(grid, _FORWARD_VALUES, layout=None, direction=["forward"]) for grid in grids
    ]
    if gradient.is_differentiable(op):
        backward: dict[str, Any] = {"layout": None, "direction": ["backward"]}
        found += [gradient.sample(SmallSample, op, grid, **backward) for grid in grids]
    return found


class Composite(Kind):
    """A rule replaces a kernel, so it is held to that kernel's bound."""

    name = "composite"
    twice = False

    def grids(self, op: Op) -> Sequence[Grid]:
        only_draws = op.random and not gradient.is_differentiable(op)
        lacks = op.only_kind or only_draws or op.mutates or not op.composite_dtypes
        return () if lacks else _grids(op)

    def dtypes(self, op: Op) -> Sequence[str]:
        return [name for name in op.dtypes if name in op.composite_dtypes]

    def call(self, case: Case) -> Call:
        call = super().call(case)
        if case.classes["direction"] == "backward":
            call = gradient.differentiated(case, call)
        return replace(call, mode="composite")

    def answers(self, case: Case, call: Call, conventions: Mapping[str, Any]) -> list[Answer]:
        if case.classes["direction"] == "backward":
            answers = gradient.KIND.answers(case, call, conventions)
            return [replace(x, ulps=_DETOUR_ULPS) if isinstance(x, Near) else x for x in answers]
        return super().answers(case, call, conventions)


KIND = Composite()
