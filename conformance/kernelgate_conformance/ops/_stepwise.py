"""Bounds for an op of many steps, carried through its formula as a gradient's are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance import special
from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.bounded import Arithmetic, apply
from kernelgate_conformance.autodiff.derivatives import erf_derivative
from kernelgate_conformance.autodiff.gradients import growth_in, near, with_tf32
from kernelgate_conformance.autodiff.traced import Traced, pointwise
from kernelgate_conformance.device.messages import leaves, map_leaves
from kernelgate_conformance.spec import Context


def stepwise(formula: Callable[..., Any]) -> Callable[..., list[Near]]:
    """A reference whose every step may round to the case's dtype. `formula` also takes `case`."""

    def reference(*args: Any, case: Context, **attrs: Any) -> list[Near]:
        if any(isinstance(each, Traced) for each in leaves(args)):
            return [Near(each) for each in leaves(formula(*args, case=case, **attrs))]

        def outputs(arithmetic: Arithmetic) -> list[Any]:
            def lifted(x: Any) -> Any:
                is_float = isinstance(x, np.ndarray) and x.dtype.kind == "f"
                return Traced(arithmetic.exact(x)) if is_float else x

            found = leaves(formula(*map_leaves(lifted, args), case=case, **attrs))
            return [x.number if isinstance(x, Traced) else arithmetic.exact(x) for x in found]

        arithmetic = Arithmetic(case.dtype, growth_in(case))
        found = outputs(arithmetic)
        coarse = outputs(tf32) if (tf32 := with_tf32(arithmetic)) else [None] * len(found)
        return [near(x, case.dtype.name, y) for x, y in zip(found, coarse, strict=True)]

    return reference


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def erf(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return special.erf(x)
    return pointwise(apply(special.erf, x.number), [x], lambda: erf_derivative(x.number))
