"""The second oracle's answers, from what was measured on the framework's CPU."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, Holds, Near, Shaped
from kernelgate_conformance.device.calls.oracle import EPS, SPARSE, Measurement
from kernelgate_conformance.device.messages import Array, Tensor
from kernelgate_conformance.dtypes import DTYPES, quietly

#: The largest budget in OpenCL's full profile. A 16-bit output gets 2, as with any spec.
_ULPS = 16
#: A correct kernel's error is of the size of the CPU's, and not the same.
_OWN_ERRORS = 4
#: Formulas cancel for inputs up to about this size.
_PLAIN_SIZE = 16
#: The CPU's own error stops counting where it is this share of the values, in this share of them.
_GROSS, _WIDESPREAD = 1 / 8, 1 / 4
#: Each vector that they return may have either sign.
_UP_TO_SIGN = re.compile(r"svd|eigh?|qr|geqrf")
_HAS_PRODUCTS = re.compile(r".*(matmul|conv|linear|attention|mm|mv|einsum|dot|rnn|lstm|gru).*")


def depends_on_dtype(function: str) -> bool:
    """Whether it means something else in a wider dtype, which is then no reference."""
    return bool(re.fullmatch(r"view.*|nextafter_?|nan_to_num_?|matrix_rank|pinv.*|frexp", function))


def answers(
    function: str,
    measured: Sequence[Measurement],
    forms: Sequence[tuple[tuple[int, ...], str]],
    inputs: Sequence[Tensor],
    autocast: str | None = None,
    ordered: bool = True,
) -> list[Answer]:
    """`forms` has each output's shape, and the dtypes that it may have."""
    if function == "topk" and not ordered and measured[0].at is None:
        return [*(Shaped(*form) for form in forms), Holds(same_values, measured[0].own)]
    found: list[Answer] = []
    for number, (each, (shape, dtype)) in enumerate(zip(measured, forms, strict=True)):
        if each.draws is not None:
            found += _random(each, number, shape, dtype)
            continue
        near = _near(each, inputs, dtype, autocast)
        near.at = None if each.at is None else (shape, each.at)
        near.products = near.products if _HAS_PRODUCTS.fullmatch(function) else None
        signless = _UP_TO_SIGN.fullmatch(function) and DTYPES[dtype.split()[0]].is_inexact
        found.append(replace(near, also=[*near.also, -near.exact]) if signless else near)
    return found


def _terms(inputs: Sequence[Tensor], output_size: int) -> float:
    """At most about this many terms are summed for one element."""
    most = 1.0
    for tensor in inputs:
        lengths = [n for n in tensor.data.shape if n > 1]
        across = tensor.data.size / min(lengths) if len(lengths) > 1 else tensor.data.size
        most = max(most, across, tensor.data.size / max(1, output_size))
    return most


def _scale(inputs: Sequence[Tensor]) -> float:
    sizes = (np.abs(x.data.flat[:1024]) for x in inputs if x.dtype in EPS)
    return max((float(x.max(initial=0, where=np.isfinite(x))) for x in sizes), default=0)


def _floored(sizes: Array) -> Array:
    """One element's measure may be small by luck, so it gets at least the middle one's."""
    sizes = np.where(np.isfinite(sizes), sizes, 0)
    some = sizes[sizes > 0]
    return np.asarray(np.maximum(sizes, np.median(some) if 2 * some.size >= sizes.size > 0 else 0))


@quietly
def _near(found: Measurement, inputs: Sequence[Tensor], dtype: str, autocast: str | None) -> Near:
    exact, own, unsettled = found.exact, found.own, np.array(np.isnan(found.movement))
    first = DTYPES[dtype.split()[0]]
    if not first.is_inexact:
        return Near(exact, free=(found.movement != 0) | (own != exact), dtype=dtype)
    sizes = np.abs(exact[np.isfinite(exact)])
    coarsest = max((EPS[x] for x in (autocast, *(x.dtype for x in inputs)) if x in EPS), default=0)
    if not coarsest:  # nothing moved, as for `linspace`, whose error follows its largest value
        absolute = _ULPS * first.accumulator.eps * sizes.max(initial=0)
        return Near(exact, _ULPS, absolute=absolute, signed_zero=False, dtype=dtype)
    movement = _floored(found.movement)
    # Each term of a sum is rounded once in the input's dtype, and often in the accumulator's.
    walk, scale = math.sqrt(SPARSE if found.local else _terms(inputs, exact.size)), _scale(inputs)
    absolute = movement * (1 + (4 + 2 * walk) * min(coarsest, EPS["float32"]) / coarsest)
    # The reference is rounded too, which shows where its own formula cancels, as in 1 + erf(x).
    absolute = absolute + 4 * EPS["float64"] * min(scale, _PLAIN_SIZE)
    # A sum may overflow on its way, in one order and not in another.
    unsettled |= ~np.isfinite(exact) & (scale * _terms(inputs, exact.size) > DTYPES["float64"].max)
    overflows = found.movement / coarsest * (4 if first.name == "float16" else 4 * walk) > first.max
    lost = (np.inf, -np.inf, np.nan) if np.any(overflows) else ()
    answer = Near(
        exact,
        _ULPS,
        tiny=4,
        absolute=absolute,
        products=None if found.local else movement / coarsest,
        free=unsettled,
        also=[np.where(overflows, value, exact) for value in lost],
        signed_zero=False,
        dtype=dtype,
    )
    error = np.abs(own - exact)
    typical = np.median(sizes) if sizes.size else 0
    gross = np.isfinite(error) & (error > absolute + _GROSS * np.maximum(np.abs(exact), typical))
    # Where terms cancel to nearly zero, rounding alone is large beside the result.
    if np.count_nonzero(gross & (error > math.sqrt(coarsest) * scale)) > _WIDESPREAD * exact.size:
        return answer
    return replace(
        answer, absolute=absolute + _OWN_ERRORS * _floored(error), also=[*answer.also, own]
    )


@quietly
def _random(found: Measurement, number: int, shape: tuple[int, ...], dtype: str) -> list[Answer]:
    """An end of the range counts only where the CPU's draws crowd against it."""
    assert found.draws is not None
    draws, low, high = np.real(found.draws).astype(float), -math.inf, math.inf
    if not np.isfinite(draws).all():
        return [Shaped(shape, dtype)]
    if draws.size >= 1000:
        least, lower, middle, upper, most = np.quantile(draws, [0, 0.05, 0.5, 0.95, 1])
        room = (most - least) / 20
        low = least - room if 4 * (lower - least) <= middle - lower else low
        high = most + room if 4 * (most - upper) <= upper - middle else high
    return [Shaped(shape, dtype), Holds(within_range, number, float(low), float(high))]


def within_range(outputs: list[Any], number: int, low: float, high: float) -> str | None:
    """A few may lie outside, since the CPU's draws may have missed a rare value."""
    values = np.real(outputs[number]).astype(float)
    outside = int(np.count_nonzero(~((values >= low) & (values <= high))))
    if outside <= 3 + values.size / 100 and not np.isnan(values).any():
        return None
    return f"{outside} of {values.size} random values are outside [{low:.4g}, {high:.4g}]"


def same_values(outputs: list[Any], wanted: Any) -> str | None:
    """In any order."""
    same = np.array_equal(np.sort(outputs[0], None), np.sort(wanted, None), equal_nan=True)
    return None if same else "these are not the values that the CPU chose"
