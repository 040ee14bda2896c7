"""How an op is declared, independently of any framework."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, Near
from kernelgate_conformance.device.messages import Tensor, map_leaves
from kernelgate_conformance.dtypes import DTYPES, DType, quietly
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.inputs.grid import Build, Grid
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

    @cached_property
    def _takes_context(self) -> bool:
        function = self.reference
        return not isinstance(function, np.ufunc) and (
            "case" in inspect.signature(function).parameters
        )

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
        return self.evaluate(widen(call.args), widen(call.attrs), case)

    def but(self, **changes: Any) -> "Op":
        return replace(self, **changes)


def widen(tree: Any) -> Any:
    """Tensors become arrays: float64 for narrower floats, long double for float64."""

    def widened(leaf: Any) -> Any:
        return leaf.data.astype(DTYPES[leaf.dtype].wide) if isinstance(leaf, Tensor) else leaf

    return map_leaves(widened, tree)
