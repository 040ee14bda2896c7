"""How each of NumPy's array functions is differentiated and bounded."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelgate_conformance.autodiff.bounded import Bounded, choose, contract, size
from kernelgate_conformance.autodiff.tape import reduced
from kernelgate_conformance.autodiff.traced import (
    RULES,
    Traced,
    moved,
    numbers,
    plain,
    pointwise,
    scattered,
)

_MOVING = """append array_split atleast_1d atleast_2d compress concatenate copy delete diag
    diagonal expand_dims flip hstack matrix_transpose moveaxis pad ravel repeat reshape roll split
    squeeze stack swapaxes take take_along_axis tile transpose tril triu vstack"""


def _axes(x: Any, axis: Any) -> tuple[int, ...]:
    if axis is None or not x.ndim:
        return tuple(range(x.ndim))
    return tuple(int(each) % x.ndim for each in np.atleast_1d(axis))


def _reduction(
    x: Any, axis: Any, keepdims: bool, kept: Bounded, derivative: Callable[[], Any]
) -> Any:
    """`kept` is the result with its reduced axes left in, and `derivative` has the shape of `x`."""
    shape = x.shape

    def pull(cotangent: Bounded) -> Any:
        spread = cotangent.moved(lambda g: np.broadcast_to(np.reshape(g, kept.shape), shape))
        return spread if (factor := derivative()) is None else spread * factor

    axes = _axes(x, axis)
    return Traced(kept if keepdims else kept.moved(lambda y: np.squeeze(y, axes)), [(x, pull)])


def _sum(x: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
    return _reduction(x, axis, keepdims, x.number.sum(_axes(x, axis), True), lambda: None)


def _mean(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return _sum(x, axis, keepdims=keepdims) / math.prod(x.shape[i] for i in _axes(x, axis))


def _extreme(sign: int, x: Any, axis: Any = None, keepdims: bool = False, **initial: Any) -> Any:
    """The largest or least. Elements tied within their errors may each take any share."""
    number, axes, function = x.number, _axes(x, axis), np.max if sign > 0 else np.min
    best = function(number.value, axes, keepdims=True, **initial)
    wins = number.value == best
    reach = np.where(wins, number.error, number.error - size(number.value - best))
    kept = Bounded(best, np.fmax.reduce(reach, axes, keepdims=True, initial=0), number.arithmetic)

    def derivative() -> Any:
        rivals = wins | (reach + kept.error >= 0)
        share = wins / np.maximum(np.sum(wins, axes, keepdims=True), 1).astype(best.dtype)
        tied = rivals & (np.sum(rivals, axes, keepdims=True) > 1)
        if number.arithmetic.kinks:
            return Bounded(np.where(tied, 0.5, share), tied * 0.5, number.arithmetic)
        return number.arithmetic.constant(share)

    return _reduction(x, axis, keepdims, kept, derivative)


def _prod(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    number, axes = x.number, _axes(x, axis)
    arithmetic, value, zero = number.arithmetic, number.value, number.value == 0
    factors, dtype = np.where(zero, 1, value), arithmetic.dtype

    def total(each: Any) -> Any:
        return np.sum(each, axes, keepdims=True)

    def bounded(product: Any) -> Any:
        """A product may be anything if some order of multiplying leaves the dtype's range."""
        bits = np.log2(size(factors))
        reach = np.maximum(total(np.maximum(bits, 0)), total(np.maximum(-bits, 0)))
        steps = total(value != 1) * dtype.accumulator.eps * (3 if dtype.is_complex else 1)
        relative = steps + total(number.errors / size(factors))
        error = np.where(reach < -dtype.min_exponent, relative * size(product), np.inf)
        return arithmetic.rounded(product, error, 8 if dtype.is_complex else 3, correctly=False)

    def derivative() -> Any:
        others = np.prod(factors, axes, keepdims=True) / factors
        return bounded(np.where(total(zero) > zero, 0, others))

    return _reduction(x, axis, keepdims, bounded(np.prod(value, axes, keepdims=True)), derivative)


def logsumexp(x: Any, axis: Any, keepdims: bool = True, running: bool = False) -> Any:
    """Its derivative, exp(x - result), reads the result, which a scan rounds at every step."""
    number, axes = x.number, _axes(x, axis)
    top = np.max(number.value, axes, keepdims=True, initial=-np.inf)
    shift = number.arithmetic.exact(np.where(np.isfinite(top), top, 0))
    kept = np.log(np.exp(number - shift).sum(axes, True)) + shift
    if running:
        steps = number.arithmetic.growth(x.shape[axis]) * number.arithmetic.dtype.accumulator.eps
        kept = kept.loosened(steps * np.nan_to_num(4 + size(kept.value), posinf=0))
    return _reduction(x, axis, keepdims, kept, lambda: np.exp(number - kept))


def _cumsum(x: Any, axis: int) -> Any:
    length = x.shape[axis]
    counts = np.expand_dims(np.arange(1, length + 1), tuple(range(1, x.ndim - axis % x.ndim)))

    def pull(cotangent: Bounded) -> Bounded:
        flip = partial(np.flip, axis=axis)
        return cotangent.moved(flip).summed(partial(np.cumsum, axis=axis), counts).moved(flip)

    return Traced(x.number.summed(partial(np.cumsum, axis=axis), counts), [(x, pull)])


def _running(function: np.ufunc, x: Any, axis: int = 0) -> Any:
    values = np.moveaxis(plain(x), axis, -1)
    reached = np.where(function.accumulate(values, -1) == values, np.arange(values.shape[-1]), 0)
    return np.take_along_axis(x, np.moveaxis(np.maximum.accumulate(reached, -1), -1, axis), axis)


def _sort(x: Any, axis: Any = -1, **_: Any) -> Any:
    return np.take_along_axis(x, np.argsort(plain(x), axis, kind="stable"), axis)


def _where(condition: Any, a: Any, b: Any) -> Any:
    condition = plain(condition).astype(bool) if isinstance(condition, Traced) else condition
    if not isinstance(a, Traced) and not isinstance(b, Traced):
        return np.where(condition, a, b)
    shapes = np.shape(plain(a)), np.shape(plain(b))
    return Traced(
        choose(condition, *numbers(a, b)),
        [
            (a, lambda g: reduced(choose(condition, g, 0), shapes[0])),
            (b, lambda g: reduced(choose(condition, 0, g), shapes[1])),
        ],
    )


def _clip(x: Any, low: Any, high: Any) -> Any:
    raised = x if low is None else np.maximum(x, low)
    return raised if high is None else np.minimum(raised, high)


def _broadcast_to(x: Any, shape: Any) -> Any:
    number = x.number.moved(lambda each: np.broadcast_to(each, shape))
    return Traced(number, [(x, partial(reduced, shape=x.shape))])


def _matmul(a: Any, b: Any) -> Any:
    if a.ndim == 1:
        return _matmul(a[None], b)[..., 0, :] if b.ndim > 1 else _matmul(a[None], b)[0]
    if b.ndim == 1:
        return _matmul(a, b[:, None])[..., 0]
    left, right = numbers(a, b)
    flip = partial(np.swapaxes, axis1=-1, axis2=-2)

    def product(one: Bounded, other: Bounded) -> Bounded:
        return contract(np.matmul, one, other, one.shape[-1])

    return Traced(
        product(left, right),
        [
            (a, lambda g: reduced(product(g, right.moved(flip)), left.shape)),
            (b, lambda g: reduced(product(left.moved(flip), g), right.shape)),
        ],
    )


def _einsum(equation: str, *operands: Any, **_: Any) -> Any:
    """One operand at a time is laid out along all the letters, and multiplied in."""
    terms, result = _letters(equation, [each.ndim for each in operands])
    total, held = _distinct(operands[0], terms[0])
    for number in range(1, len(operands)):
        needed = result + "".join(terms[number + 1 :])
        total, held = _pair(total, held, *_distinct(operands[number], terms[number]), needed)
    spare = tuple(i for i, letter in enumerate(held) if letter not in result)
    held = "".join(letter for letter in held if letter in result)
    return np.transpose(np.sum(total, spare) if spare else total, [held.index(x) for x in result])


def _letters(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """Spells out an ellipsis, as digits, and an implicit result."""
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    digits = "0123456789"[: max(hidden)]
    if not arrow:
        result = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    spelt = [
        x.replace("...", digits[len(digits) - n :]) for x, n in zip(terms, hidden, strict=True)
    ]
    return spelt, result.replace("...", digits)


def _distinct(x: Any, letters: str) -> tuple[Any, str]:
    for letter in letters:
        while letters.count(letter) > 1:
            first, last = letters.index(letter), letters.rindex(letter)
            x = np.diagonal(x, 0, first, last)
            letters = letters[:first] + letters[first + 1 : last] + letters[last + 1 :] + letter
    return x, letters


def _pair(a: Any, left: str, b: Any, right: str, needed: str) -> tuple[Any, str]:
    """Two operands as one batched matrix product."""
    shared = [x for x in left if x in right]
    batch, inner = [x for x in shared if x in needed], [x for x in shared if x not in needed]
    rows, columns = [x for x in left if x not in right], [x for x in right if x not in left]
    sizes = dict(zip(left, a.shape, strict=True))
    sizes |= {x: n for x, n in zip(right, b.shape, strict=True) if sizes.get(x, 1) == 1}

    def matrices(x: Any, letters: str, *groups: list[str]) -> Any:
        x = np.broadcast_to(x, [sizes[letter] for letter in letters])
        x = np.transpose(x, [letters.index(letter) for group in groups for letter in group])
        return np.reshape(x, [math.prod(sizes[letter] for letter in group) for group in groups])

    a, b = matrices(a, left, batch, rows, inner), matrices(b, right, batch, inner, columns)
    product = a @ b if inner else a * b
    letters = "".join(batch + rows + columns)
    return np.reshape(product, [sizes[letter] for letter in letters]), letters


def _add_at(target: Any, places: Any, terms: Any) -> None:
    """Like the other `at` methods here, for a flat target."""
    number = scattered(places, target.shape, numbers(target, terms)[1])
    added = Traced(number, [(terms, lambda g: g.moved(lambda each: each[places]))])
    target.step = (target + added).step


def _reduce_at(reduce: Any, identity: float, target: Any, places: Any, terms: Any) -> None:
    """Each place's terms are laid out in a row of a table, whose rows are then reduced."""
    hit, rows, counts = np.unique(places, return_inverse=True, return_counts=True)
    order = np.argsort(rows, kind="stable")
    table = np.zeros((len(hit), counts.max(initial=0)), np.intp)
    table[np.arange(table.shape[1]) < counts[:, None]] = order + 1
    padded = np.concatenate([[identity], terms])
    target[hit] = reduce(np.concatenate([target[hit, None], padded[table]], 1), 1)


def _part(take: Any, derivative: complex, x: Any) -> Any:
    number = Bounded(take(x.number.value), x.number.error, x.number.arithmetic)
    return pointwise(number, [x], lambda: derivative)


def _astype(x: Any, dtype: Any, **_: Any) -> Any:
    return np.copy(x) if np.dtype(dtype).kind in "fc" else plain(x).astype(dtype)


def _like(function: Any, x: Any, *args: Any, **options: Any) -> Any:
    made = function(plain(x), *args, **options)
    return Traced(x.number.arithmetic.constant(made)) if made.dtype.kind in "fc" else made


RULES.update({getattr(np, name): partial(moved, getattr(np, name)) for name in _MOVING.split()})
RULES.update({each: partial(_like, each) for each in (np.zeros_like, np.ones_like, np.full_like)})
RULES.update(
    {
        np.astype: _astype,
        np.broadcast_to: _broadcast_to,
        np.clip: _clip,
        np.cumsum: _cumsum,
        np.einsum: _einsum,
        np.imag: partial(_part, np.imag, -1j),
        np.max: partial(_extreme, 1),
        np.mean: _mean,
        np.min: partial(_extreme, -1),
        np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
        np.prod: _prod,
        np.real: partial(_part, np.real, 1),
        np.round: np.rint,
        np.sort: _sort,
        np.sum: _sum,
        np.trace: lambda x, *args, **options: np.sum(np.diagonal(x, *args, **options), -1),
        np.where: _where,
        (np.add, "at"): _add_at,
        (np.maximum, "at"): partial(_reduce_at, np.max, -np.inf),
        (np.minimum, "at"): partial(_reduce_at, np.min, np.inf),
        (np.multiply, "at"): partial(_reduce_at, np.prod, 1.0),
        (np.conjugate, "__call__"): lambda x: Traced(np.conj(x.number), [(x, np.conj)]),
        (np.matmul, "__call__"): _matmul,
        (np.maximum, "accumulate"): partial(_running, np.maximum),
        (np.minimum, "accumulate"): partial(_running, np.minimum),
    }
)
