"""What a reference can say about the right answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Near:
    """One output, each element of which must satisfy

        |got - exact| <= (ulps + 1/2) ulp(exact) + eps(accumulator) magnitude
                         + eps(dtype) stored + smallest_normal(accumulator) tiny + absolute

    Every term may be an array that broadcasts to `exact`. Integers and bools must be equal.
    """

    exact: Any
    #: The budget in 32 and 64 bits. A 16-bit output gets at most 2 ulps of its own, and the
    #: rest as ulps of the accumulator.
    ulps: Any = 0
    #: How much cancellation the problem allows, such as g(n) * sum|x| for a sum.
    magnitude: Any = None
    #: The size of intermediates that a kernel may round to the output's own dtype.
    stored: Any = None
    tiny: Any = None
    absolute: Any = None
    #: |A| @ |B|, for ops whose products the TF32 profile lets a backend round.
    products: Any = None
    #: The largest intermediate of a valid algorithm. Where it overflows the accumulator,
    #: any answer is accepted.
    peak: Any = None
    #: Where the op leaves the answer unspecified.
    free: Any = None
    #: Other exact answers, any of which an element may match instead.
    also: Sequence[Any] = ()
    #: Whether a zero's sign is specified. By default it is, unless there is a `magnitude`.
    signed_zero: bool | None = None
    #: The output's dtype. By default: bool for a bool array, else the case's dtype. "index"
    #: stands for the backend's index types. Several names, with spaces between, allow any.
    dtype: str | None = None
    #: For a sample of a large output: the output's shape, and where in its flat form each
    #: element of `exact` is.
    at: tuple[tuple[int, ...], Any] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.at[0] if self.at else np.shape(self.exact)


@dataclass
class Shaped:
    """One output of which only the shape and dtype are fixed; a `Holds` judges the values."""

    shape: tuple[int, ...]
    dtype: str | None = None


class Holds:
    """A property of all the outputs, for when several answers are right.

    `check(outputs, *arguments)` returns None, or a sentence that says what is wrong. It is
    copied into reproducers, so it is a module-level function that uses only NumPy, and its
    arguments are arrays and plain data.
    """

    def __init__(
        self, check: Callable[..., str | None], *arguments: Any, failure: str = "property"
    ) -> None:
        self.check, self.arguments, self.failure = check, arguments, failure


@dataclass
class MustRaise:
    """The call is invalid and must raise, unless the backend's ACCEPTS lists `name`."""

    name: str


@dataclass
class NoReference:
    """Nothing is known of the right answer. The call must still not crash."""

    reason: str
    #: An error is right, since the framework's CPU refuses the call too.
    may_raise: bool = False


#: Its earlier name.
Refused = MustRaise

Answer = Near | Shaped | Holds | MustRaise | NoReference
