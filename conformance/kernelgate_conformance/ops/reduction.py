"""Ops that reduce axes away."""

from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.definitions import unbounded_where
from kernelgate_conformance.autodiff.functions import logsumexp
from kernelgate_conformance.autodiff.traced import plain
from kernelgate_conformance.dtypes import BOOL, COMPLEX, EVERY, FLOATS, REALS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.inputs.values import REDUCING
from kernelgate_conformance.ops._huge import LABEL, PADDING, with_huge_case, with_uncountable_case
from kernelgate_conformance.ops._reducing import (
    FACTORS,
    HIDDEN,
    LOGITS,
    along_axis,
    integer_result,
    positive_growth,
    product_bound,
    sum_magnitude,
    terms,
)
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "reduction and scan"

_ONE_AXIS = {label: x for label, x in shapes.ACROSS.items() if not isinstance(x[1], tuple)}
_COMPARING = ("argmax", "argmin", "count_nonzero", "max", "min")
_TRUTHS = ("ordinary", "zeros", "positive", "ties", "nan", "wide", "near-zero")


def _reduction(name: str, reference: Any, dtypes: Any, *shape: Any, **options: Any) -> Op:
    return along_axis(name, reference, dtypes, *shape, **options, keepdim=(False, True))


def _plain(function: Any, **terms: Any) -> Any:
    return lambda x, axis, keepdim: Near(function(x, axis, keepdims=keepdim), **terms)


def _declared_dtype(case: Context) -> str | None:
    return case.conventions.get("result", {}).get(case.dtype.name)  # type: ignore[no-any-return]


def _truth(function: Any) -> Any:
    def reference(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
        return Near(function(x, axis, keepdims=keepdim), dtype=_declared_dtype(case))

    return reference


def _finite_size(x: Any, axis: Any, keepdim: bool) -> Any:
    return np.sum(np.where(np.isfinite(x), np.abs(x), 0), axis, keepdims=keepdim)


def _sum(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    if not case.dtype.is_inexact:
        return integer_result(np.sum(x, axis, np.int64, keepdims=keepdim), case)
    size = _finite_size(x, axis, keepdim)
    magnitude = sum_magnitude(case, size, terms(x, axis))
    return Near(np.sum(x, axis, keepdims=keepdim), magnitude=magnitude, peak=size)


def _average(x: Any, count: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    size = _finite_size(x, axis, keepdim)
    exact = np.sum(x, axis, keepdims=keepdim) / count
    # A kernel may scale each term first, so small integers are not exact here.
    return Near(exact, 1, magnitude=case.growth(count) * size / count, peak=size)


def _mean(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    return _average(x, terms(x, axis), axis, keepdim, case)


def _nansum(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    return _sum(np.where(np.isnan(x), 0, x), axis, keepdim, case)


def _nanmean(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    count = np.sum(~np.isnan(x), axis, keepdims=keepdim)
    return _average(np.where(np.isnan(x), 0, x), count, axis, keepdim, case)


def _prod(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    if not case.dtype.is_inexact:
        return integer_result(np.prod(x, axis, np.int64, keepdims=keepdim), case)
    exact, count = np.prod(x, axis, keepdims=keepdim), terms(x, axis)
    return product_bound(exact, x, count, lambda each: np.sum(each, axis, keepdims=keepdim), case)


def _var(x: Any, axis: Any, unbiased: bool, keepdim: bool, case: Context) -> Near:
    count, inner = terms(x, axis), case.dtype.accumulator
    centred = x - np.sum(x, axis, keepdims=True) / count
    squares = np.sum(centred * centred, axis, keepdims=keepdim)
    size = _finite_size(x, axis, keepdim)
    exact, scale, growth = squares / (count - unbiased), size / count, case.growth(count)
    # Welford's method loses the condition number, mean / deviation, once (Chan, Golub and
    # LeVeque); two passes lose the square of the mean's error. E[x^2] - E[x]^2 loses far more.
    magnitude = (positive_growth(case, count) + 4) * exact + (2 + count**0.5) * scale * np.sqrt(
        exact
    )
    magnitude = magnitude + 2 * inner.eps * (growth * scale) ** 2
    peak = np.minimum(np.maximum(4 * squares, size), np.finfo(x.dtype).max)
    return Near(exact, 2, magnitude=magnitude, tiny=2, peak=peak, free=count < 1)


def _std(x: Any, axis: Any, unbiased: bool, keepdim: bool, case: Context) -> Near:
    variance, inner = _var(x, axis, unbiased, keepdim, case), case.dtype.accumulator
    exact = np.sqrt(variance.exact)
    error = inner.eps * variance.magnitude + 2 * inner.smallest_normal
    absolute = error / np.maximum(exact, np.sqrt(error))
    return Near(
        exact, 4, absolute=absolute, peak=variance.peak, free=variance.free, signed_zero=False
    )


def _traced_std(x: Any, axis: Any, unbiased: bool, keepdim: bool, case: Context) -> Near:
    if x.ndim and x.size:
        x = unbounded_where(x, np.ptp(plain(x), axis, keepdims=True) == 0)  # the tip of a cone
    return _std(x, axis, unbiased, keepdim, case)


def _logsumexp(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    top = np.max(x, axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(top), top, 0)
    exact = np.log(np.sum(np.exp(x - shift), axis, keepdims=True)) + shift
    count = terms(x, axis)
    magnitude = positive_growth(case, count) + 4 + 4 * np.log1p(count)
    return Near(exact if keepdim else np.squeeze(exact, axis), 1, magnitude=magnitude)


def _median(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    """Of an even count, the mean of the middle two, unless the backend takes the lower."""
    axis = axis if x.ndim else None
    ordered, count = np.sort(x, axis), terms(x, axis)
    lower, upper, last = (np.take(ordered, i, axis) for i in ((count - 1) // 2, count // 2, -1))
    single = count % 2 == 1 or case.conventions.get("even") == "lower"
    exact = np.where(np.isnan(last), np.nan, lower if single else (lower + upper) / 2)
    if keepdim:
        exact = np.reshape(exact, np.sum(x, axis, keepdims=True).shape)
    if single:
        return Near(exact, signed_zero=False, dtype=_declared_dtype(case))
    size = np.reshape(np.abs(lower) + np.abs(upper), np.shape(exact))
    return Near(exact, stored=size / 2, peak=size, signed_zero=False, dtype=_declared_dtype(case))


def _vector_norm(x: Any, axis: Any, p: float, keepdim: bool, case: Context) -> Near:
    if p == 0:
        return Near(np.sum(x != 0, axis, keepdims=keepdim) * 1.0)
    if np.isinf(p):
        return Near((np.max if p > 0 else np.min)(np.abs(x), axis, keepdims=keepdim))
    count, root = terms(x, axis), 1 / x.dtype.type(p)
    total = np.sum(np.abs(x) ** p, axis, keepdims=keepdim)
    exact = total**root
    # The powers may underflow, and an exponent of 1 / 3 is itself rounded.
    lost = (count * case.dtype.accumulator.smallest_normal) ** root
    slack = positive_growth(case, count) + (np.abs(np.log(exact)) if p > 2 else 0)
    return Near(exact, 2 + 4 * (p > 2), magnitude=slack * exact, absolute=lost, peak=total)


def _argmax(x: Any, axis: Any, keepdim: bool, case: Context) -> Near:
    before = PADDING if case.classes.get("size") == LABEL else 0
    return Near(before + np.argmax(x, axis, keepdims=keepdim), dtype="index")


def _count_nonzero(x: Any, axis: Any, keepdim: bool) -> Near:
    return Near(np.sum(x != 0, axis, keepdims=keepdim), dtype="index")


# "special" makes whole rows of NaN or of one infinity, which shows a wrong starting value.
_WITH_NAN = (*REDUCING, "special")
_NO_IDENTITY: dict[str, Any] = {"has_identity": False, "values": _WITH_NAN}


def _with_subnormals(op: Op) -> Op:
    """A comparison that reads them as zeros picks another element."""

    def build(d: Draw) -> Call:
        x = d.rng.integers(-60, 60, (9, 35)) * (d.dtype.smallest_normal / 64)
        return Call({"x": d.wrap(x)}, {"axis": d["axis"], "keepdim": False})

    grid = Grid(build, dtypes=FLOATS, only_values=["subnormal"], axis=(0, 1))
    gradient = op.gradient and replace(op.gradient, axes={"only_values": []})
    return op.but(grids=[*op.grids, grid], gradient=gradient)


_WHOLE: dict[str, Any] = {"axis": 0, "keepdim": False}

OPS = [
    _reduction("all", _truth(np.all), BOOL + REALS, values=_TRUTHS, gradient=None),
    with_huge_case(_reduction("any", _truth(np.any), BOOL + REALS, values=_TRUTHS, gradient=None)),
    # The first of equal elements wins, and NaN beats every number.
    with_huge_case(
        _reduction(
            "argmax", _argmax, REALS, _ONE_AXIS, **_NO_IDENTITY, gradient=None, models=LOGITS
        )
    ),
    _reduction(
        "argmin", _plain(np.argmin, dtype="index"), REALS, _ONE_AXIS, **_NO_IDENTITY, gradient=None
    ),
    _reduction("count_nonzero", _count_nonzero, BOOL + REALS, values=_TRUTHS, gradient=None),
    _reduction(
        "logsumexp",
        _logsumexp,
        FLOATS,
        values=(*REDUCING, "masked"),
        gradient=Gradient(definition=lambda x, axis, keepdim: logsumexp(x, axis, keepdim)),
    ),
    with_huge_case(
        _reduction(
            "max",
            _plain(np.max, signed_zero=False),
            REALS,
            **_NO_IDENTITY,
            gradient=Gradient(ties="compete"),
        )
    ),
    _reduction("mean", _mean, FLOATS + COMPLEX, models=HIDDEN),
    _reduction(
        "median",
        _median,
        FLOATS,
        _ONE_AXIS,
        without=["empty-axis", "empty-other"],
        gradient=Gradient(ties="along-axis"),
    ),
    _reduction(
        "min",
        _plain(np.min, signed_zero=False),
        REALS,
        **_NO_IDENTITY,
        gradient=Gradient(ties="compete"),
    ),
    _reduction("nanmean", _nanmean, FLOATS, values=_WITH_NAN, gradient=Gradient(values=["nan"])),
    _reduction("nansum", _nansum, FLOATS, values=_WITH_NAN, gradient=Gradient(values=["nan"])),
    _reduction(
        "prod", _prod, REALS + COMPLEX, values=FACTORS, gradient=Gradient(values=("signs", "zeros"))
    ),
    _reduction(
        "std", _std, FLOATS, unbiased=(True, False), gradient=Gradient(definition=_traced_std)
    ),
    with_uncountable_case(_reduction("sum", _sum, EVERY, models=HIDDEN), **_WHOLE),
    _reduction("var", _var, FLOATS, unbiased=(True, False)),
    with_uncountable_case(
        _reduction(
            "vector_norm",
            _vector_norm,
            FLOATS,
            without=["empty-axis"],
            p=(2.0, 1.0, 3.0, 0.0, np.inf, -np.inf),
        ),
        p=2.0,
        **_WHOLE,
    ),
]
OPS = [_with_subnormals(op) if op.name in _COMPARING else op for op in OPS]
