"""What is differentiated for each op, and the marks that an op's own definition can set."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

# The rules for NumPy's array functions are set as that module is imported.
import kernelgate_conformance.autodiff.functions  # noqa: F401
from kernelgate_conformance.answers import Near, Shaped
from kernelgate_conformance.autodiff.bounded import Bounded
from kernelgate_conformance.autodiff.derivatives import DERIVATIVES
from kernelgate_conformance.autodiff.traced import Traced, arithmetic_of, numbers, plain, pointwise
from kernelgate_conformance.spec import Context, Gradient, Op, takes_context


def allowing(x: Any, extra: Callable[[Bounded], Any]) -> Traced:
    """`x`, whose gradient may be off by `extra(gradient)` more."""
    return Traced(x.number, [(x, lambda gradient: gradient.loosened(extra(gradient)))])


def stored(x: Any) -> Any:
    """`x`, which a fused kernel may keep in a 16-bit tensor, as it may the gradient of `x`."""
    return Traced(x.number.stored(), [(x, Bounded.stored)]) if isinstance(x, Traced) else x


def unbounded_where(x: Any, condition: Any) -> Traced:
    return allowing(x, lambda _: np.where(condition, np.inf, 0))


def _elementwise(
    op: Op, derivative: Any, args: Sequence[Any], attrs: Mapping[str, Any], case: Context
) -> Traced:
    (answer,) = op.evaluate(plain(list(args)), attrs, case)
    assert isinstance(answer, Near)
    result, operands = arithmetic_of(list(args)).constant(answer.exact), numbers(*args)
    extra = {"case": case} if takes_context(derivative) else {}
    traced = pointwise(result, args, lambda: derivative(*operands, **attrs, **extra))
    # Outside its domain an op has no derivative, even where the formula for one has a value.
    return unbounded_where(traced, ~np.isfinite(result.value))


def outputs(op: Op, args: Sequence[Any], attrs: Mapping[str, Any], case: Context) -> list[Near]:
    """The op's outputs for Traced inputs. Those that depend on none of them are plain."""
    gradient = op.gradient or Gradient()
    known = DERIVATIVES.get(op.reference) if isinstance(op.reference, np.ufunc) else None
    if derivative := gradient.derivative or known:
        return [Near(_elementwise(op, derivative, args, attrs, case))]
    traced = op.but(reference=gradient.definition) if gradient.definition else op
    answers = traced.evaluate(args, attrs, case)
    return [
        x if isinstance(x, Near) else Near(None) for x in answers if isinstance(x, Near | Shaped)
    ]
