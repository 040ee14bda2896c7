"""A case: one row of one grid of one op, named so that it can be rebuilt from its id."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from kernelgate_conformance.answers import Answer
from kernelgate_conformance.device.messages import Declaration, Request, Tensor
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs.crossed import Crossed
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid, Labels
from kernelgate_conformance.spec import Context, Op

DEPTHS = ("quick", "standard", "deep")
_DEEP_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Case:
    op: Op
    kind: "Kind"
    dtype: str
    grid: Grid
    classes: Mapping[str, str]
    seed: int = 0

    @cached_property
    def id(self) -> str:
        classes = ",".join(f"{axis}={label}" for axis, label in self.classes.items())
        seed = f"@{self.seed}" if self.seed else ""
        return f"{self.op.name}/{self.kind.name}/{self.dtype}/{classes or 'only'}{seed}"

    def draw(self, salt: str = "") -> Draw:
        """Layout and form leave the values alone, so that shrinking can change them."""
        labels = [label for axis, label in self.classes.items() if axis not in ("layout", "call")]
        key = "/".join([self.op.name, self.dtype, *labels, salt])
        return Draw(self.dtype, self.grid.values_of(self.classes), self.seed, key)

    def context(self, conventions: Mapping[str, Any]) -> Context:
        return Context(DTYPES[self.dtype], self.classes, conventions)

    def with_class(self, axis: str, label: str) -> "Case | None":
        classes = {**self.classes, axis: label}
        return replace(self, classes=classes) if self.grid.allows(self.dtype, classes) else None


class Kind:
    """Makes cases from an op's spec, and says what the device runs and what is right."""

    name = ""
    #: Run each case twice, to catch races and unwritten output.
    twice = True
    #: Multiplies the time limit, for kinds that compile.
    timeout_factor = 1.0

    def grids(self, op: Op) -> Sequence[Grid]:
        """Empty where this kind does not apply to the op.

        The same objects each time, since the cache names a case's grid by its place.
        """
        raise NotImplementedError

    def dtypes(self, op: Op) -> Sequence[str]:
        return op.dtypes

    def rows(self, op: Op, grid: Grid, depth: str) -> list[Labels]:
        return grid.rows(self.dtypes(op))

    def call(self, case: Case) -> Call:
        return case.grid.build(case.draw())

    def conventions(self, case: Case, backend: Declaration) -> Mapping[str, Any]:
        return backend.conventions.get(case.op.name, {})

    def answers(self, case: Case, call: Call, conventions: Mapping[str, Any]) -> list[Answer]:
        return case.op.answers(call, case.context(conventions))

    def request(self, case: Case, call: Call) -> Request:
        form = case.classes.get("call", "plain") if call.mode is None else "plain"
        before: list[tuple[Any, ...]] = [*_earlier_calls(case)] if form == "after" else []
        if earlier := call.before:
            before = [(earlier.args, earlier.attrs, earlier.options)]
        call = call.tiled()
        slower = 20 if call.padding or call.memory >> 32 else 4 if call.repeats > 1 else 1
        return Request(
            case.op.name,
            call.args,
            call.attrs,
            form=form if form in ("inplace", "out") else "plain",
            mode=call.mode,
            options=call.options,
            before=before,
            seed=zlib.crc32(case.id.encode()) >> 1 if case.op.random else None,
            mutates=case.op.mutates,
            twice=self.twice and not call.once,
            timeout_factor=self.timeout_factor * slower,
            padding=call.padding,
            repeats=call.repeats,
            memory=call.memory,
            out_layout=case.classes.get("out"),
        )

    def cases(self, op: Op, seed: int = 0, depth: str = "standard") -> list[Case]:
        found = [
            Case(op, self, dtype, grid, classes, seed)
            for grid in self.grids(op)
            if DEPTHS.index(grid.depth) <= DEPTHS.index(depth)
            for dtype, classes in self.rows(op, grid, depth)
        ]
        if depth == "quick":
            own = [case for case in found if not isinstance(case.grid, Crossed)]
            # A derived class is the first axis of its grid.
            derived = {
                next(iter(x.classes.items())): x for x in found[::-1] if isinstance(x.grid, Crossed)
            }
            found = [*_each_class_once(own), *reversed(derived.values())]
        if depth == "deep":
            repeatable = [case for case in found if case.grid.depth != "deep"]
            for round_ in range(1, _DEEP_ROUNDS + 1):
                found += [replace(case, seed=seed + 1_000_003 * round_) for case in repeatable]
        order = {name: index for index, name in enumerate(DTYPES)}
        return sorted({case.id: case for case in found}.values(), key=lambda c: order[c.dtype])


def _near_cases(case: Case) -> Iterator[Case]:
    yield case
    for axis, levels in case.grid.axes.items():
        if axis not in ("values", "shape", "layout", "call") and len(levels) > 1:
            labels = list(levels)
            if other := case.with_class(axis, labels[labels.index(case.classes[axis]) - 1]):
                yield other


def _earlier_calls(case: Case) -> list[tuple[list[Any], dict[str, Any]]]:
    """The same call with other values, then with each attribute changed in turn.

    They share the tensors that they have in common, which then reach the device once.
    """
    seen: dict[object, Tensor] = {}

    def shared(x: Tensor) -> Tensor:
        return seen.setdefault((x.dtype, x.layout, x.data.shape, x.data.tobytes()), x)

    calls = []
    for near in _near_cases(case):
        row = near.grid.values_of(near.classes)
        call = near.grid.build(Draw(near.dtype, row, case.seed, case.id, thrifty=True))
        calls.append(call if case.op.mutates else call.map_tensors(shared))
    return [(call.args, call.attrs) for call in calls]


def _each_class_once(cases: list[Case]) -> Iterator[Case]:
    """A subset with every class, and every class of values in every dtype."""
    unseen: list[tuple[Case, set[object]]] = [
        (case, {*case.classes.items(), (case.dtype, case.classes.get("values"))}) for case in cases
    ]
    while unseen:
        best, marks = max(unseen, key=lambda each: len(each[1]))
        yield best
        unseen = [(case, rest - marks) for case, rest in unseen if rest - marks]
