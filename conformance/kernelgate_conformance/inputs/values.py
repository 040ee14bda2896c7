"""Classes of values. Each is a function of a generator, a count and a dtype."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import DTYPES, DType, quietly

Maker = Callable[[Generator, int, DType], Array]

#: For ops that treat each element alone.
ELEMENTWISE = (
    *("ordinary", "wide", "near-zero", "huge", "special", "subnormal", "edges", "large"),
    *("ties", "offset", "negative"),
)
#: For ops that combine elements, where one NaN hides all else.
REDUCING = (
    *("ordinary", "wide", "near-zero", "huge", "nan", "inf", "zeros", "large"),
    *("ties", "offset", "negative", "positive", "integers"),
)
#: For ops whose intermediates should stay in range.
MODERATE = ("ordinary", "near-zero", "ties", "offset", "negative", "positive", "integers")
#: For ops that only move values.
MOVING = ("ordinary", "wide", "special", "huge")

#: Classes whose values repeat, so that rounding errors correlate.
CORRELATED = frozenset(
    {"ties", "offset", "special", "edges", "zeros", "constant", "integers", "subnormal", "ones"}
)


def _signs(rng: Generator, n: int) -> Array:
    return np.copysign(1.0, rng.random(n) - 0.5)


def _powers(rng: Generator, n: int, low: float, high: float) -> Array:
    """Signed values whose exponents are spread evenly."""
    exponents = rng.integers(int(low), int(high), n, endpoint=True)
    return np.ldexp((1 + rng.random(n) * 0.99) * _signs(rng, n), exponents)


def _among(rng: Generator, n: int, pool: Any) -> Array:
    """Draws that hold the whole pool, where there is room."""
    pool = np.asarray(pool)
    return np.asarray(pool[rng.permutation(max(n, len(pool)))[:n] % len(pool)])


def _ordinary(rng: Generator, n: int, dtype: DType) -> Array:
    return rng.standard_normal(n) * 2


def _sprinkled(rng: Generator, values: Array, rare: Sequence[Any]) -> Array:
    """A few rare values, at random and at the two ends, where kernels start and finish."""
    n = len(values)
    if n:
        places = rng.integers(0, n, 1 + min(n // 64, 3))
        places[0] = (0, n - 1, places[0])[rng.integers(3)]
        values[places] = _among(rng, len(places), rare)
    return values


def _special(rng: Generator, n: int, dtype: DType) -> Array:
    sizes = [0.0, math.inf, math.nan, 1.0, 0.5, 2.0, 3.0]
    return _among(rng, n, sizes + [-size for size in sizes])


def _subnormal(rng: Generator, n: int, dtype: DType) -> Array:
    values = _powers(rng, n, dtype.min_exponent - dtype.precision + 1, dtype.min_exponent)
    return np.where(rng.random(n) < 0.2, _ordinary(rng, n, dtype), values)


def _huge(rng: Generator, n: int, dtype: DType) -> Array:
    top = 1 - dtype.min_exponent
    values = _powers(rng, n, top // 2, top)
    return _sprinkled(rng, values, [dtype.max, -dtype.max])


def _ties(rng: Generator, n: int, dtype: DType) -> Array:
    return rng.integers(-7, 8, n) / 2


def _offset(rng: Generator, n: int, dtype: DType) -> Array:
    return 2.0 ** (dtype.precision // 2) + rng.standard_normal(n)


def around(points: Sequence[float], dtype: DType) -> Array:
    """The points, both signs of each, with their nearest and some further neighbours."""
    centres = dtype.round([*points, *(-point for point in points)]).astype(np.float64)
    centres = centres[np.isfinite(centres)]
    steps = np.array([0, 0, 1, -1, 2, -2, 2.0 ** (dtype.precision // 2), -(2.0**4)])
    gaps = np.where(centres == 0, dtype.smallest_normal, dtype.ulp(centres))
    return np.asarray(centres[:, None] + gaps[:, None] * steps).ravel()


def _edges(rng: Generator, n: int, dtype: DType) -> Array:
    """Where functions change regime: poles, overflow of exp, the last fraction, int limits."""
    last = 2.0 ** (dtype.precision - 1)
    points = [0, 0.5, 1, 1.5, 2, 2.5, 3, 6, 20, math.pi / 2, math.pi, math.log(dtype.max)]
    return _among(rng, n, around([*points, last, 2 * last, 2.0**31, 2.0**63], dtype))


def _large(rng: Generator, n: int, dtype: DType) -> Array:
    """Up to, and past, where exp overflows."""
    reach = 1.3 * math.log(dtype.accumulator.max)
    return np.asarray(_signs(rng, n) * 4 * (reach / 4) ** rng.random(n))


FLOAT_CLASSES: dict[str, Maker] = {
    "ordinary": _ordinary,
    "wide": lambda rng, n, t: _powers(rng, n, t.min_exponent, 1 - t.min_exponent),
    "near-zero": lambda rng, n, t: _powers(rng, n, max(-t.precision - 8, t.min_exponent), -3),
    "huge": _huge,
    "large": _large,
    "special": _special,
    "subnormal": _subnormal,
    "edges": _edges,
    "ties": _ties,
    "offset": _offset,
    "negative": lambda rng, n, t: -0.25 - np.abs(_ordinary(rng, n, t)),
    "positive": lambda rng, n, t: 0.25 + np.abs(_ordinary(rng, n, t)),
    "integers": lambda rng, n, t: rng.integers(-2, 4, n),
    "nan": lambda rng, n, t: _sprinkled(rng, _ordinary(rng, n, t), [math.nan]),
    "inf": lambda rng, n, t: _sprinkled(rng, _ordinary(rng, n, t), [math.inf, -math.inf]),
    "zeros": lambda rng, n, t: _sprinkled(rng, _signs(rng, n) * 0.0, [0.25, -0.25]),
    "masked": lambda rng, n, t: np.where(rng.random(n) < 0.4, -math.inf, _ordinary(rng, n, t)),
    "near-one": lambda rng, n, t: (
        _signs(rng, n) * np.exp(rng.standard_normal(n) / max(n, 4) ** 0.8)
    ),
    "signs": lambda rng, n, t: _sprinkled(rng, _signs(rng, n), [2, 0.5, -2]),
    "ascending": lambda rng, n, t: np.sort(_ordinary(rng, n, t)),
    "descending": lambda rng, n, t: -np.sort(_ordinary(rng, n, t)),
    "ones": lambda rng, n, t: np.ones(n),
    "constant": lambda rng, n, t: np.full(n, 0.1 + rng.random()),
}


def _between(rng: Generator, n: int, dtype: DType, low: int, high: int) -> Array:
    return rng.integers(max(low, dtype.min), min(high, dtype.max), n, endpoint=True)


def _extremes(rng: Generator, n: int, dtype: DType) -> Array:
    """The limits, and the first values that a float or a narrower integer cannot hold."""
    powers = [2**bits + step for bits in (7, 8, 15, 16, 24, 31, 32, 53, 62) for step in (-1, 0, 1)]
    pool = [dtype.min, dtype.min + 1, dtype.max, dtype.max - 1, 0, 1, -1, 2, 3, *powers]
    pool += [-each for each in powers]
    return _among(rng, n, [each for each in pool if dtype.min <= each <= dtype.max])


def _wide_integers(rng: Generator, n: int, dtype: DType) -> Array:
    shifts = rng.integers(0, dtype.max.bit_length(), n) * (rng.random(n) < 0.7)
    return np.asarray(_between(rng, n, dtype, dtype.min, dtype.max) >> shifts)


INTEGER_CLASSES: dict[str, Maker] = {
    "ordinary": lambda rng, n, t: _between(rng, n, t, -20, 20),
    "wide": _wide_integers,
    "huge": _extremes,
    "ties": lambda rng, n, t: _between(rng, n, t, -2, 2),
    "offset": lambda rng, n, t: t.max // 2 + _between(rng, n, t, -4, 4),
    "negative": lambda rng, n, t: _between(rng, n, t, -20, -1),
    "positive": lambda rng, n, t: _between(rng, n, t, 1, 20),
    "integers": lambda rng, n, t: _between(rng, n, t, -2, 3),
    "zeros": lambda rng, n, t: _sprinkled(rng, np.zeros(n, np.int64), [t.max // 2 + 1]),
    "signs": lambda rng, n, t: _sprinkled(rng, _signs(rng, n) if t.min else np.ones(n), [2, 3]),
    "constant": lambda rng, n, t: np.full(n, rng.integers(1, 9)),
}
BOOL_CLASSES: dict[str, Maker] = {
    "ordinary": lambda rng, n, t: rng.random(n) < 0.5,
    "zeros": lambda rng, n, t: _sprinkled(rng, np.zeros(n, bool), [True]),
    "positive": lambda rng, n, t: _sprinkled(rng, np.ones(n, bool), [False]),
    "ones": lambda rng, n, t: np.ones(n, bool),
    "constant": lambda rng, n, t: np.full(n, rng.random() < 0.5),
}


def _far(rng: Generator, n: int, dtype: DType) -> Array:
    """Well inside the range, but their squares overflow or underflow, by turns."""
    sizes = np.abs(_powers(rng, n, -0.6 * dtype.min_exponent, -0.8 * dtype.min_exponent))
    return np.asarray(_signs(rng, n) * np.where(np.arange(n) % 2, sizes, 1 / sizes))


# Libraries agree little on complex infinities and overflow, so those classes are left out.
_COMPLEX_CLASSES = {
    name: FLOAT_CLASSES[name]
    for name in ("ordinary", "near-zero", "ties", "negative", "positive", "integers", "zeros")
} | {"far": _far}


def _classes(dtype: DType) -> dict[str, Maker]:
    if dtype.is_inexact:
        return FLOAT_CLASSES if dtype.is_float else _COMPLEX_CLASSES
    return BOOL_CLASSES if dtype.name == "bool" else INTEGER_CLASSES


def applies(name: str, dtype: str) -> bool:
    """A name that is no shared class is an op's own, and applies to every dtype."""
    if name == "negative" and dtype.startswith("uint"):
        return False
    return name in _classes(DTYPES[dtype]) or name not in FLOAT_CLASSES


@quietly
def make(name: str, rng: Generator, n: int, dtype: DType) -> Array:
    """`n` values of the class, or ordinary ones if this dtype has no such class."""
    classes = _classes(dtype)
    maker = classes.get(name if applies(name, dtype.name) else "", classes["ordinary"])
    values = dtype.round(maker(rng, n, dtype))
    if dtype.is_complex:
        values.imag = maker(rng, n, dtype)
    return values
