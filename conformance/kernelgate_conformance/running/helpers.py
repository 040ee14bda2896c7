"""Helper kernels, such as copies and fills: which are broken, and how other ops do without them."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate_conformance import catalog
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.messages import (
    NUMBER,
    Declaration,
    Request,
    Tensor,
    leaves,
    map_leaves,
)
from kernelgate_conformance.judge import Outcome

#: A helper's op, and a dtype.
Helper = tuple[str, str]


def probes(declaration: Declaration) -> Iterator[Case]:
    """Each helper's simplest case in each dtype. The round trip comes first, as all need it."""
    names = sorted({*declaration.helpers.values()} - {""}, key=lambda x: (x != "memcpy", x))
    kind = catalog.find_kind("forward")
    for op in map(catalog.find_op, names):
        for dtype in (name for name in op.dtypes if name in declaration.dtypes):
            classes = op.probe(dtype) if op.probe else {}
            for grid in (grid for grid in op.grids if grid.allows(dtype, classes)):
                yield Case(op, kind, dtype, grid, {axis: classes[axis] for axis in grid.axes})


@dataclass
class Helpers:
    #: The id and the outcome of each probe that failed.
    broken: dict[Helper, tuple[str, Outcome]] = field(default_factory=dict)
    #: Those that the device lacks, or that an expectation says not to run.
    absent: set[Helper] = field(default_factory=set)

    def note(self, probe: Case, outcome: Outcome) -> None:
        if outcome.failures:
            self.broken[probe.op.name, probe.dtype] = probe.id, outcome
        elif outcome.status != "passed":
            self.absent.add((probe.op.name, probe.dtype))

    def instead_of_running(self, case: Case) -> Outcome | None:
        """A broken helper has one case in each dtype, since the rest would only repeat it."""
        for helper in (("memcpy", case.dtype), (case.op.name, case.dtype)):
            if helper in self.broken:
                probe, outcome = self.broken[helper]
                return copy.deepcopy(outcome) if probe == case.id else _blocked(helper)
        return None

    def adapted(self, request: Request) -> Request:
        """Without the views that only a missing or broken helper could read or write."""
        if request.op in ("contiguous", "strided_copy") or not (self.broken or self.absent):
            return request
        trees = (request.args, request.attrs, request.options, request.before)
        tensors = [leaf for leaf in leaves(trees) if isinstance(leaf, Tensor)]
        tensors = [x for x in tensors if x.layout != NUMBER]
        dense = {
            x: replace(x, layout="contiguous") for x in tensors if self._lacks("contiguous", [x])
        }

        def leaf(value: Any) -> Any:
            return dense.get(value, value) if isinstance(value, Tensor) else value

        args, attrs, options, before = map_leaves(leaf, trees) if dense else trees
        first = args[0] if args else None
        in_view = isinstance(first, Tensor) and first.layout != "contiguous"
        writes_view = request.form == "out" or (request.form == "inplace" and in_view)
        lacks = self._lacks("strided_copy", tensors) or self._lacks("contiguous", tensors)
        form = "plain" if writes_view and lacks else request.form
        return replace(request, args=args, attrs=attrs, options=options, before=before, form=form)

    def _lacks(self, op: str, tensors: Sequence[Tensor]) -> bool:
        return any((op, x.dtype) in self.broken or (op, x.dtype) in self.absent for x in tensors)

    def views_left_out(self) -> str | None:
        """For the report: what no case tries, because the device has no kernel for it."""
        effects = {"contiguous": "none in", "strided_copy": "never written to in"}
        parts = [
            f"{effect} {', '.join(dtypes)}, which have no {op} kernel"
            for op, effect in effects.items()
            if (dtypes := sorted(dtype for each, dtype in self.absent if each == op))
        ]
        return "; ".join(parts) or None

    def avoided(self, case: Case) -> Helper | None:
        """The broken helper for whose sake this case ran with fewer views than its id says."""
        strided = case.classes.get("layout", "contiguous") != "contiguous"
        strided |= case.classes.get("cotangent", "contiguous") != "contiguous"
        strided |= "memory" in case.classes or "layouts" in case.classes
        form = case.classes.get("call")
        needs = ["contiguous"] * (strided or form == "out")
        needs += ["strided_copy"] * (form == "out" or (strided and form == "inplace"))
        return next(((op, case.dtype) for op in needs if (op, case.dtype) in self.broken), None)

    def culprit(self, case: Case, outcome: Outcome, declaration: Declaration) -> Helper | None:
        """The broken helper that this case's failure may well come from."""
        if not outcome.failures or (case.op.name, case.dtype) in self.broken:
            return None
        for kernel in outcome.kernels or ():
            helper = declaration.helpers.get(kernel.name, ""), kernel.dtype or case.dtype
            if helper in self.broken:
                return helper
        frame = outcome.failures[0].frame
        alike = [x for x, (_, found) in self.broken.items() if found.failures[0].frame == frame]
        if not frame or any(op == case.op.name for op, _ in alike):
            return None
        return min(alike, key=lambda helper: helper[1] != case.dtype, default=None)

    def attributed(self, case: Case, outcome: Outcome, declaration: Declaration) -> Outcome:
        if helper := self.culprit(case, outcome, declaration):
            return replace(_blocked(helper), kernels=outcome.kernels)
        if outcome.status not in ("unsupported", "skipped") and (helper := self.avoided(case)):
            outcome.notes["without"] = helper[0]
        return outcome


def _blocked(helper: Helper) -> Outcome:
    reason = f"it needs {helper[0]}, which is broken in {helper[1]}"
    return Outcome("skipped", reason=reason, notes={"without": helper[0]})
