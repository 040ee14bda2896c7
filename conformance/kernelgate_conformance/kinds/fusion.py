"""Small graphs, run through the framework's compiler or inference passes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from kernelgate_conformance.answers import Answer
from kernelgate_conformance.autodiff.bounded import Arithmetic
from kernelgate_conformance.autodiff.gradients import growth_in, near, trace, with_tf32
from kernelgate_conformance.cases import Case, Kind
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.spec import Op


class Fusion(Kind):
    """The bound is that of the unfused graph, whose every step may round to the output's dtype."""

    name = "fusion"
    twice = False
    timeout_factor = 10.0

    def grids(self, op: Op) -> Sequence[Grid]:
        return op.grids if op.only_kind == self.name else ()

    def call(self, case: Case) -> Call:
        return replace(super().call(case), mode="fusion")

    def answers(self, case: Case, call: Call, conventions: Mapping[str, Any]) -> list[Answer]:
        context, dtype = case.context(conventions), str(call.attrs.get("dtype", case.dtype))
        arithmetic = Arithmetic(DTYPES[dtype], growth_in(context))
        outputs = [each.exact.number for each in trace(case.op, call, context, arithmetic)[1]]
        coarse = [None] * len(outputs)
        if tf32 := with_tf32(arithmetic):
            coarse = [each.exact.number for each in trace(case.op, call, context, tf32)[1]]
        return [near(output, dtype, other) for output, other in zip(outputs, coarse, strict=True)]


KIND = Fusion()
