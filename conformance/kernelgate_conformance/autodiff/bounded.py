"""Running error analysis: exact values that carry how far a kernel's may be from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from kernelgate_conformance.dtypes import HAS_EXTENDED, DType
from kernelgate_conformance.judging.bounds import NARROW_ULPS

#: OpenCL's full profile, for the functions that it allows more than the usual 4.
_ULPS = {"power": 16, "erf": 16, "erfc": 16, "erfinv": 16, "tan": 5, "tanh": 5, "arctan2": 6}
_USUAL_ULPS = 4


@dataclass
class Arithmetic:
    """How a valid kernel may round: every step to `dtype`, and sums in its accumulator.

    A step costs a whole ulp, twice what one rounding does, so that an equivalent formula with
    its factors in another order also fits.
    """

    dtype: DType
    #: g(n), as in `Context.growth`.
    growth: Callable[[Any], Any]
    #: The relative error of each product inside a matrix product, as under TF32.
    product_error: float = 0.0
    #: The absolute error of each entry in a table of weights that the kernel computes.
    table_error: float = 0.0
    #: False picks one subgradient at a kink, in place of allowing them all.
    kinks: bool = True
    #: Set once a matrix product has been taken.
    multiplied_matrices: bool = False
    #: For a fused kernel on 16-bit tensors: their dtype, while `dtype` is the accumulator.
    storage: DType | None = None

    @property
    def underflow(self) -> float:
        dtype = self.dtype
        return max(dtype.smallest_normal * dtype.eps, dtype.accumulator.smallest_normal)

    def exact(self, value: Any) -> "Bounded":
        value = np.asarray(value)
        wide = np.result_type(value, np.finfo(self.dtype.wide).dtype)
        return Bounded(value.astype(wide, copy=False), 0.0, self)

    def constant(self, value: Any) -> "Bounded":
        """A number that the kernel must first round."""
        if isinstance(value, Bounded):
            return value
        value = self.exact(value).value
        inexact = np.isfinite(value) & ~self._holds(value)
        error = np.where(inexact, self.dtype.eps / 2 * size(value), 0) if inexact.any() else 0.0
        return Bounded(value, error + (self.table_error if value.ndim else 0), self)

    def rounded(self, value: Any, error: Any, ulps: float = 1, correctly: bool = True) -> "Bounded":
        """The result of one step. One that overflows may be anything."""
        dtype, magnitude = self.dtype, size(value)
        if dtype.precision < dtype.accumulator.precision:
            ulps = min(ulps, NARROW_ULPS)
        step = ulps * dtype.eps * magnitude + self.underflow * (value != 0)
        if correctly and not np.all(error):
            step = np.where((error == 0) & self._came_out_exact(value), 0, step)
        error = error + step
        if np.any(magnitude > dtype.max):
            error = np.where(np.isinf(value), 0, np.where(magnitude > dtype.max, np.inf, error))
        return Bounded(np.asarray(value), error, self)

    def _holds(self, value: Any) -> Any:
        return self.dtype.round(value if self.dtype.is_complex else value.real) == value

    def _came_out_exact(self, value: Any) -> Any:
        """With no wider type every result seems to be, so only one with bits to spare counts."""
        if HAS_EXTENDED or self.dtype.precision != 53:
            return self._holds(value)
        return np.asarray(value).astype(np.complex64) == value

    def kink(self, half_width: Any) -> Any:
        return half_width if self.kinks else 0.0


def size(value: Any) -> Any:
    return np.abs(value).astype(np.float64, copy=False)


def _times(one: Any, other: Any) -> Any:
    """A product in which zero beats infinity and NaN, as on the unused side of a `where`."""
    product = one * other
    if np.isnan(product).any():
        return np.where((one == 0) | (other == 0), 0, product)
    return product


class Bounded(NDArrayOperatorsMixin):
    """`value` is exact, and a valid kernel's is within `error` of it. Works with NumPy's ufuncs."""

    def __init__(self, value: Any, error: Any, arithmetic: Arithmetic) -> None:
        self.value, self.error, self.arithmetic = value, error, arithmetic

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **_: Any) -> Any:
        operands = [self.arithmetic.constant(each) for each in inputs]
        if ufunc in _ARITHMETIC:
            return _ARITHMETIC[ufunc](*operands)
        if {"d->?", "dd->?"} & {*ufunc.types}:
            return ufunc(*(each.value for each in operands))
        if ufunc in (np.floor, np.ceil, np.trunc, np.rint, np.sign):
            return self.arithmetic.exact(ufunc(operands[0].value))
        return apply(ufunc, *operands)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    @property
    def errors(self) -> Any:
        return np.broadcast_to(self.error, self.shape)

    def moved(self, move: Callable[[Any], Any]) -> "Bounded":
        return Bounded(move(self.value), move(self.errors), self.arithmetic)

    def stored(self) -> "Bounded":
        """After a fused kernel has perhaps written it to a tensor, and read it back."""
        if (dtype := self.arithmetic.storage) is None:
            return self
        reach = size(self.value) + self.error
        lost = dtype.eps / 2 * np.maximum(reach, dtype.smallest_normal * (reach > 0))
        return self.loosened(np.where(reach > dtype.max, np.inf, lost))

    def loosened(self, extra: Any) -> "Bounded":
        return Bounded(self.value, self.error + extra, self.arithmetic)

    def summed(self, add: Callable[[Any], Any], count: Any, in_place: bool = False) -> "Bounded":
        """`add` sums `count` terms into each result. A scatter adds `in_place`, in the dtype."""
        arithmetic, total = self.arithmetic, add(size(self.value))
        inner = arithmetic.dtype if in_place else arithmetic.dtype.accumulator
        lost = np.where(count > 1, np.minimum(arithmetic.growth(count), count), 0) * inner.eps
        if self.is_whole():
            lost = np.where(total <= 2.0**inner.precision, 0, lost)
        return arithmetic.rounded(add(self.value), add(self.errors) + _times(lost, total))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Bounded":
        axes = range(len(self.shape)) if axis is None or not self.shape else np.atleast_1d(axis)
        count = int(np.prod([self.shape[each] for each in axes]))
        return self.summed(lambda terms: np.sum(terms, axis, keepdims=keepdims), count)

    def is_whole(self) -> bool:
        return not np.any(self.error) and bool(np.all(self.value == np.round(self.value)))


@dataclass
class Ratio:
    """A derivative by which a kernel may multiply or divide first, which underflow unalike."""

    top: Any
    bottom: Any

    def times(self, cotangent: Bounded) -> Bounded:
        exact = cotangent * self.top / self.bottom
        others = cotangent * (self.top * (1 / self.bottom)), cotangent / self.bottom * self.top
        error = np.maximum(exact.error, np.maximum(*(each.error for each in others)))
        return Bounded(exact.value, error, cotangent.arithmetic)


def apply(function: Any, *operands: Bounded, ulps: float | None = None) -> Bounded:
    """A library function, smooth within each operand's error."""
    values = [each.value for each in operands]
    value = np.asarray(function(*values))
    error: Any = 0.0
    for number, operand in enumerate(operands):
        if np.any(operand.error):
            shifts = [
                size(function(*values[:number], nearby, *values[number + 1 :]) - value)
                for nearby in (operand.value - operand.error, operand.value + operand.error)
            ]
            if function in (np.sin, np.cos):  # samples this far apart may land on one phase
                shifts[0] = np.where(operand.error > 1, 2, shifts[0])
            error = error + np.where(operand.error == 0, 0, np.maximum(*shifts))
    name = getattr(function, "name", None) or function.__name__
    budget = (ulps or _ULPS.get(name, _USUAL_ULPS)) * (2 if value.dtype.kind == "c" else 1)
    arithmetic = operands[0].arithmetic
    return arithmetic.rounded(value, error + 2 * arithmetic.underflow, budget, correctly=False)


def contract(multiply: Callable[[Any, Any], Any], a: Bounded, b: Bounded, count: int) -> Bounded:
    """A matrix product or the like, with `count` products in each result."""
    arithmetic, left, right = a.arithmetic, size(a.value), size(b.value)
    arithmetic.multiplied_matrices = True
    inner, total = arithmetic.dtype.accumulator, multiply(left, right)
    lost = arithmetic.growth(count) * inner.eps * (3 if arithmetic.dtype.is_complex else 1)
    if a.is_whole() and b.is_whole():
        lost = np.where(total <= 2.0**inner.precision, 0, lost)
    error = (lost + arithmetic.product_error) * total
    if np.any(a.error):
        error = error + multiply(np.array(a.errors), right + b.error)
    if np.any(b.error):
        error = error + multiply(left, np.array(b.errors))
    return arithmetic.rounded(multiply(a.value, b.value), error)


def choose(condition: Any, a: Any, b: Any) -> Bounded:
    """At least one of `a` and `b` is Bounded."""
    arithmetic = (a if isinstance(a, Bounded) else b).arithmetic
    a, b = arithmetic.constant(a), arithmetic.constant(b)
    value, error = np.where(condition, a.value, b.value), np.where(condition, a.error, b.error)
    return Bounded(value, error, arithmetic)


def piecewise(x: Bounded, at: Any, below: Any, above: Any) -> Bounded:
    """A derivative that jumps at a kink, where anything between its two sides is a subgradient."""
    arithmetic = x.arithmetic
    at, below, above = map(arithmetic.constant, (at, below, above))
    sided = choose(x.value > at.value, above, below)
    # A backend that flushes subnormals cannot tell them from zero.
    reach = x.error + at.error + 0.999 * arithmetic.dtype.accumulator.smallest_normal
    on_kink = (size(x.value - at.value) <= reach) | (x.value == at.value)
    if not on_kink.any():
        return sided
    width = arithmetic.kink(size(above.value - below.value) / 2)
    error = width * (1 + 4 * arithmetic.dtype.eps) + np.maximum(below.error, above.error)
    error = error + arithmetic.dtype.eps * size(above.value + below.value)
    return choose(on_kink, Bounded((above.value + below.value) / 2, error, arithmetic), sided)


def _add(a: Bounded, b: Bounded) -> Bounded:
    return a.arithmetic.rounded(a.value + b.value, a.error + b.error)


def _negative(a: Bounded) -> Bounded:
    return Bounded(-a.value, a.error, a.arithmetic)


def _multiply(a: Bounded, b: Bounded) -> Bounded:
    value = _times(a.value, b.value)
    error = _times(size(a.value) + a.error, b.error) + _times(size(b.value), a.error)
    if value.dtype.kind == "c":
        return a.arithmetic.rounded(value, error, 3, correctly=False)
    return a.arithmetic.rounded(value, error)


def _divide(a: Bounded, b: Bounded) -> Bounded:
    value = a.value / b.value
    error = (a.error + _times(size(value), b.error)) / np.maximum(size(b.value) - b.error, 0)
    return a.arithmetic.rounded(value, error, 8 if value.dtype.kind == "c" else 2.5, False)


def _extreme(function: np.ufunc) -> Callable[[Bounded, Bounded], Bounded]:
    def pick(a: Bounded, b: Bounded) -> Bounded:
        value = function(a.value, b.value)
        reach = [x.error - np.where(x.value == value, 0, size(x.value - value)) for x in (a, b)]
        return Bounded(value, np.fmax(*reach), a.arithmetic)

    return pick


def _absolute(a: Bounded) -> Bounded:
    if a.value.dtype.kind == "c":
        return a.arithmetic.rounded(np.abs(a.value), a.error, _USUAL_ULPS, correctly=False)
    return Bounded(np.abs(a.value), a.error, a.arithmetic)


_ARITHMETIC: dict[np.ufunc, Callable[..., Bounded]] = {
    np.add: _add,
    np.subtract: lambda a, b: _add(a, _negative(b)),
    np.multiply: _multiply,
    np.divide: _divide,
    np.negative: _negative,
    np.square: lambda a: _multiply(a, a),
    np.absolute: _absolute,
    np.conjugate: lambda a: Bounded(np.conj(a.value), a.error, a.arithmetic),
    **{each: _extreme(each) for each in (np.maximum, np.minimum, np.fmax, np.fmin)},
}
