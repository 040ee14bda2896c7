"""Compares one output with its exact value, element by element."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import HAS_EXTENDED, DType, quietly

RELAXATIONS = ("flush-to-zero", "tf32", "fast-math")

# OpenCL's full profile allows most half-precision functions 2 ulps.
NARROW_ULPS = 2
# Both factors of a product are cut to 11 bits.
TF32_ERROR = 2 * 2.0**-10
# The budget of most functions under OpenCL's relaxed math.
_FAST_MATH_ULPS = 8192


@dataclass
class Comparison:
    exact: Array
    #: False where the element breaks its bound.
    ok: Array
    #: Both in ulps of the output. An error is infinite where the class (NaN, infinity) is wrong.
    error: Array
    allowed: Array

    @property
    def passed(self) -> bool:
        return _everywhere(self.ok)


def _everywhere(mask: Any) -> bool:
    """As `mask.all()`, in a fifth of the time on a small array."""
    return bool(np.count_nonzero(mask) == mask.size)


def allowed_error(
    near: Near, dtype: DType, relaxations: Collection[str] = ()
) -> tuple[Array, Array]:
    """The absolute error allowed to each element, and the ulp there."""
    exact, inner = np.asarray(near.exact), dtype.accumulator
    # Half of float64's least gap needs the wider type.
    ulp, ulps = dtype.ulp(exact).astype(np.finfo(dtype.wide).dtype, copy=False), near.ulps
    if "fast-math" in relaxations and inner.precision == 24:
        ulps = np.where(np.asarray(ulps) > 0, _FAST_MATH_ULPS, 0)
    if dtype.precision < inner.precision:
        ulps = np.minimum(ulps, NARROW_ULPS) + ulps * (inner.eps / dtype.eps)
    allowed = (ulps + 0.5) * ulp
    flushes = "flush-to-zero" in relaxations
    for scale, term in (
        (inner.eps, near.magnitude),
        (dtype.eps, near.stored),
        (inner.smallest_normal, near.tiny),
        (inner.smallest_normal, 2 if flushes and not is_exact(near) else None),
        (1, near.absolute),
        (TF32_ERROR, near.products if "tf32" in relaxations and dtype.precision == 24 else None),
    ):
        if term is not None:
            # A term that is NaN, as from 0 * inf, allows nothing.
            allowed = allowed + np.fmax(ulp.dtype.type(scale) * np.abs(term), 0)
    if dtype.precision == 53 and not HAS_EXTENDED and not is_exact(near):
        # The reference is no finer than the kernel, and its own result is rounded too.
        allowed = allowed + 2 * (allowed - 0.5 * ulp) + 0.5 * ulp
    return np.asarray(allowed), ulp


def unspecified(near: Near, dtype: DType) -> Any:
    free = False if near.free is None else near.free
    if near.peak is not None:
        free = free | (np.isfinite(near.peak) & (np.abs(near.peak) > dtype.accumulator.max))
    if dtype.is_complex and not is_exact(near):
        free = free | ~(np.abs(near.exact) <= dtype.max)
    return free


def is_exact(near: Near) -> bool:
    terms = (near.magnitude, near.stored, near.absolute)
    return all(term is None for term in terms) and not np.any(near.ulps)


def checks_zero_sign(near: Near, relaxations: Collection[str]) -> bool:
    signed = near.magnitude is None if near.signed_zero is None else near.signed_zero
    return signed and "fast-math" not in relaxations


@quietly
def is_the_exact_answer(got: Array, near: Near) -> bool:
    """Bit for bit, as after a copy, which spares working out the bound."""
    exact = np.asarray(near.exact)
    # Integers are not widened to floats, which could round them.
    widens = got.dtype.kind == exact.dtype.kind and got.itemsize <= exact.itemsize
    return widens and got.astype(exact.dtype, copy=False).tobytes() == exact.tobytes()


@quietly
def compare(got: Array, near: Near, dtype: DType, relaxations: Collection[str] = ()) -> Comparison:
    result = _compare(got, near, dtype, relaxations)
    if result.passed:
        return result
    excused = np.asarray(unspecified(near, dtype))
    for other in near.also:
        other = np.broadcast_to(other, got.shape)
        found = _compare(got, replace(near, exact=other), dtype, relaxations)
        excused = excused | found.ok
        # A wrong number is measured from the right answer that is nearest to it.
        nearer = ~result.ok & (found.error > 0) & (found.error < result.error)
        nearer &= np.isfinite(result.error)
        result.exact = np.where(nearer, found.exact, result.exact)
        result.error = np.where(nearer, found.error, result.error)
    result.error = np.where(excused & ~result.ok, 0, result.error)
    result.ok = np.asarray(result.ok | excused)
    return result


def _compare(got: Array, near: Near, dtype: DType, relaxations: Collection[str]) -> Comparison:
    exact = np.asarray(near.exact)
    if not dtype.is_inexact:
        ok = np.asarray(got == exact)
        error = np.zeros(got.shape)
        if not ok.all():
            error = np.where(ok, 0, np.fmax(abs(got.astype(np.longdouble) - exact), 1))
        return Comparison(exact, ok, error, np.zeros(got.shape))
    exact = exact.astype(np.result_type(exact, dtype.wide), copy=False)
    if dtype.is_complex and is_exact(near):
        loose = replace(near, signed_zero=bool(near.signed_zero))
        real, imag = (
            _real(part(got), part(exact), loose, dtype, relaxations) for part in (np.real, np.imag)
        )
        return Comparison(exact, real.ok & imag.ok, np.fmax(real.error, imag.error), real.allowed)
    if dtype.is_complex:
        allowed, ulp = allowed_error(near, dtype, relaxations)
        distance = np.abs(got - exact)
        error = np.where(np.isnan(distance), np.inf, distance / ulp)
        return Comparison(exact, np.asarray(distance <= allowed + ulp / 2), error, allowed / ulp)
    return _real(got, exact, near, dtype, relaxations)


def _real(
    got: Array, exact: Array, near: Near, dtype: DType, relaxations: Collection[str]
) -> Comparison:
    allowed, ulp = allowed_error(near, dtype, relaxations)
    got = got.astype(exact.dtype)
    distance = np.abs(got - exact)
    finite = np.isfinite(distance)
    ok, error = (distance <= allowed) & finite, distance / ulp
    if not _everywhere(finite):
        same = (got == exact) | (np.isnan(got) & np.isnan(exact))
        # Infinity stands for the first number past the largest.
        overflowed = np.isinf(got) & (np.sign(got) * exact + allowed >= dtype.max + ulp)
        ok = ok | same | overflowed
        error = np.where(finite, error, np.where(ok, 0, np.inf))
    if "flush-to-zero" in relaxations and not ok.all():
        # To such a device a subnormal is a zero, so it may copy one where a zero is due.
        copied = ~ok & (exact == 0) & (got != 0) & (np.abs(got) < dtype.accumulator.smallest_normal)
        ok, error = ok | copied, np.where(copied, 0, error)
    zero = got == 0
    if np.count_nonzero(zero):
        if "flush-to-zero" in relaxations:
            flushed = zero & ~ok & (np.abs(exact) - allowed < dtype.accumulator.smallest_normal)
            ok, error = ok | flushed, np.where(flushed, 0, error)
        if checks_zero_sign(near, relaxations):
            ok = ok & ~(zero & (exact == 0) & (np.signbit(got) != np.signbit(exact)))
    return Comparison(exact, np.asarray(ok), np.asarray(error), np.asarray(allowed / ulp))
