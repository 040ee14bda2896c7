"""How an op is declared, independently of any framework."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kernelgate_conformance.answers import Answer, Near
from kernelgate_conformance.device.messages import Tensor, map_leaves
from kernelgate_conformance.dtypes import DTYPES, FLOATS, HAS_EXTENDED, DType, quietly
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.inputs.grid import Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.inputs.values import CORRELATED


@dataclass(frozen=True)
class Context:
    """Given to a reference that has a parameter named `case`."""

    dtype: DType
    #: The label of the case's class on each axis.
    classes: Mapping[str, str] = field(default_factory=dict)
    #: What the backend declared for this op in its CONVENTIONS.
    conventions: Mapping[str, Any] = field(default_factory=dict)

    def growth(self, terms: Any) -> Any:
        """g(n): how many rounding errors of a sum of n terms can add up.

        They grow as a random walk unless values repeat, when they can all point one way.
        """
        walk = 2 + np.sqrt(terms)
        tied = self.classes.get("values") in CORRELATED or self.classes.get("layout") == "expanded"
        return np.maximum(walk, terms) if tied else walk


@dataclass(frozen=True)
class Gradient:
    """What the gradient kind must know of an op, where tracing its reference is not enough."""

    #: An elementwise op's derivative in each operand, from the reference's own parameters. It is
    #: evaluated on Bounded numbers, so the formula also yields its error bound.
    derivative: Callable[..., Any] | None = None
    #: Traced in the reference's place, where that hides a kink, or where kernels take the
    #: derivative by another route than its chain rule, which rounds differently.
    definition: Callable[..., Any] | None = None
    #: Equal elements compete, and may share their gradient in any way.
    ties: Literal["compete", "along-axis"] | None = None
    #: For a random op: its gradient is the op itself, applied to the cotangent.
    self_adjoint: bool = False
    #: How many of the outputs have a gradient, if not all.
    outputs: int | None = None
    #: Classes of values, beyond the usual ones, on which it has a derivative.
    values: Sequence[str] = ()
    #: The only classes to take, by axis, from the forward grids that have that axis.
    axes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    #: Rejects rows, as a grid's `where` does.
    where: Callable[[dict[str, Any]], bool] | None = None
    #: Its kernels work in the accumulator, and round to 16 bits only what is marked as `stored`.
    fused: bool = False
    #: False where difference quotients say nothing of it: it is by convention, or often jumps.
    second_order: bool = True


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    #: Takes the call's inputs by position and its attributes by name, with floats widened.
    #: Returns an array or an answer for each output, and any `Holds`.
    reference: Callable[..., Any]
    dtypes: Sequence[str]
    grids: Sequence[Grid]
    #: The budget of an output that the reference returns as a bare array.
    ulps: float = 0
    #: Invalid calls, by name, that must raise.
    refusals: Mapping[str, Build] = field(default_factory=dict)
    #: Each output element depends on the matching input elements alone.
    elementwise: bool = False
    #: False if two runs may differ, as when atomics order a sum.
    deterministic: bool = True
    #: The call may overwrite its inputs.
    mutates: bool = False
    #: The framework's generator is seeded before each run.
    random: bool = False
    #: Set for a graph that only one kind runs.
    only_kind: str | None = None
    #: For a third party's op: the dotted name of its function, by framework.
    calls: Mapping[str, str] = field(default_factory=dict)
    #: Filled in from the module's FAMILY.
    family: str = ""
    #: None for an op that has no derivative.
    gradient: Gradient | None = field(default_factory=Gradient)
    #: The dtypes of its composite cases, where it has them.
    composite_dtypes: Sequence[str] = FLOATS
    #: For an op that others rely on: the classes of its simplest case in a dtype.
    probe: Callable[[str], Mapping[str, str]] | None = None

    #: Its one input lists a tensor for each of several processes, which each have a card.
    collective: bool = False
    #: What the shared input classes are derived from. The module's SIGNATURES may give them.
    signatures: Sequence[Signature] = ()
    #: The reference holds for any call of the function that it is named after, so it may judge
    #: calls from outside.
    judges_given_calls: bool = True

    @cached_property
    def _takes_context(self) -> bool:
        return takes_context(self.reference)

    @quietly
    def evaluate(
        self, args: Iterable[Any], attrs: Mapping[str, Any], case: Context
    ) -> list[Answer]:
        """The answers for inputs that are already widened."""
        extra = {"case": case} if self._takes_context else {}
        result = self.reference(*args, **attrs, **extra)
        results = result if isinstance(result, list | tuple) else [result]
        return [each if isinstance(each, Answer) else Near(each, self.ulps) for each in results]

    def answers(self, call: Call, case: Context) -> list[Answer]:
        answers = self.evaluate(widen(call.args), widen(call.attrs), case)
        if HAS_EXTENDED or case.dtype.precision != 53:
            return answers
        if not any(isinstance(x, Near) and np.any(_overflows(x)) for x in answers):
            return answers
        # With no wider type, a peak overflows here as it may in the kernel. Without the inputs'
        # own infinities, that is the only way for it to be infinite.
        finite = call.map_tensors(lambda x: replace(x, data=_finite(x.data)))
        others = self.evaluate(widen(finite.args), widen(finite.attrs), case)
        return [
            replace(x, free=_overflows(other) | (False if x.free is None else x.free))
            if isinstance(x, Near) and isinstance(other, Near)
            else x
            for x, other in zip(answers, others, strict=True)
        ]

    def but(self, **changes: Any) -> "Op":
        return replace(self, **changes)

    def with_gradient(self, **facts: Any) -> "Op":
        """A copy with these fields of its `Gradient` set."""
        return self.but(gradient=replace(self.gradient or Gradient(), **facts))


def _overflows(near: Near) -> Any:
    return near.peak is not None and ~(np.abs(near.peak) < np.finfo(np.float64).max)


def _finite(data: Any) -> Any:
    return np.nan_to_num(data, nan=0, posinf=0, neginf=0)


def takes_context(function: Callable[..., Any]) -> bool:
    return not isinstance(function, np.ufunc) and "case" in inspect.signature(function).parameters


def widen(tree: Any) -> Any:
    """Tensors become arrays: float64 for narrower floats, long double for float64."""

    def widened(leaf: Any) -> Any:
        return leaf.data.astype(DTYPES[leaf.dtype].wide) if isinstance(leaf, Tensor) else leaf

    return map_leaves(widened, tree)
