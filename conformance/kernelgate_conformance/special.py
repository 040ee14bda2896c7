"""Special functions, finer than the kernels that they judge.

float64 arrays, which stand for narrower dtypes, use SciPy. Long double arrays use mpmath, at
tens of microseconds for each distinct value: see `distinct` in `Draw.values`.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

_BITS = 80


class Special:
    """`beyond` is the size from which SciPy's answer is used, where the function is flat."""

    def __init__(self, name: str, exact: Callable[[Any, Any], Any], beyond: float = np.inf) -> None:
        self.name, self.exact, self.beyond = name, exact, beyond
        self._one = lru_cache(1 << 16)(self._evaluate)

    def __call__(self, x: Any) -> Any:
        from scipy import special

        x = np.asarray(x)
        coarse = getattr(special, self.name)(x.astype(np.float64))
        if x.dtype.type is not np.longdouble:
            return coarse
        result = np.array(coarse, np.longdouble)
        # SciPy overflows early on subnormals.
        defined = np.isfinite(coarse) | (np.abs(x) < 1e-300)
        regular = defined & (np.abs(x) < self.beyond) & (x != 0)
        distinct, places = np.unique(x[regular], return_inverse=True)
        result[regular] = np.array([self._one(each) for each in distinct], np.longdouble)[places]
        return result

    def _evaluate(self, x: np.longdouble) -> np.longdouble:
        import mpmath

        with mpmath.workprec(_BITS):
            value = self.exact(mpmath, mpmath.mpf(float(x)) + float(x - float(x)))
            fraction, exponent = mpmath.frexp(value)
            head = float(fraction)
            whole = np.longdouble(head) + float(fraction - head)
            return np.longdouble(np.ldexp(whole, max(int(exponent), -20_000)))


erf = Special("erf", lambda mp, x: mp.erf(x), beyond=10)
erfc = Special("erfc", lambda mp, x: mp.erfc(x), beyond=40)
erfinv = Special("erfinv", lambda mp, x: mp.erfinv(x))
lgamma = Special("gammaln", lambda mp, x: mp.re(mp.loggamma(x)))
digamma = Special("digamma", lambda mp, x: mp.digamma(x))
i0e = Special("i0e", lambda mp, x: mp.besseli(0, x) * mp.exp(-abs(x)), beyond=1000)
i1e = Special("i1e", lambda mp, x: mp.besseli(1, x) * mp.exp(-abs(x)), beyond=1000)

_PI = np.longdouble("3.14159265358979323846264338327950288")


def pi(like: Any) -> Any:
    """Pi, as precise as `like`."""
    return np.finfo(like.dtype).dtype.type(_PI)


def trigamma(x: Any) -> Any:
    """Reflection, 24 steps of the recurrence, then the asymptotic series."""
    z = np.where(x < 0, 1 - x, x)
    total, far = sum(1 / (z + step) ** 2 for step in range(24)), z + 24
    bernoulli = ((1, 6), (-1, 30), (1, 42), (-1, 30), (5, 66), (-691, 2730), (7, 6))
    tail = sum(top / (bottom * far ** (2 * k + 3)) for k, (top, bottom) in enumerate(bernoulli))
    value = total + 1 / far + 1 / (2 * far * far) + tail
    cosecant = pi(x) / np.sin(pi(x) * (x - np.round(x)))
    return np.where(x < 0, cosecant**2 - value, value)
