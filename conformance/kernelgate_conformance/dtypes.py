"""The dtypes that the suite knows, and the arithmetic facts about each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Array

BOOL = ("bool",)
SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = ("uint8", *SIGNED)
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
EVERY = BOOL + NUMBERS

#: False where long double is just double, as on Apple silicon.
HAS_EXTENDED = np.finfo(np.longdouble).nmant > 52

#: Decorates a function that meets overflow and NaN on purpose. It costs half of what `with` does.
quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class DType:
    name: str
    #: Significant bits, the hidden one included; 0 for integers and bool.
    precision: int = 0
    #: The smallest normal number is 2**min_exponent.
    min_exponent: int = 0

    @property
    def is_float(self) -> bool:
        return self.name in FLOATS

    @property
    def is_complex(self) -> bool:
        return self.name in COMPLEX

    @property
    def is_inexact(self) -> bool:
        return self.precision > 0

    @cached_property
    def storage(self) -> np.dtype[Any]:
        return np.dtype("float32" if self.name == "bfloat16" else self.name)

    @cached_property
    def wide(self) -> np.dtype[Any]:
        """What references compute in."""
        if not self.is_inexact:
            return self.storage
        real = np.longdouble if self.precision == 53 else np.float64
        return np.result_type(real, self.storage)

    @property
    def accumulator(self) -> "DType":
        """The narrowest arithmetic that a kernel may use inside."""
        return DTYPES["float64" if self.precision == 53 else "float32"]

    @cached_property
    def eps(self) -> float:
        return 2.0 ** (1 - self.precision)

    @cached_property
    def smallest_normal(self) -> float:
        return 2.0**self.min_exponent

    @cached_property
    def max(self) -> Any:
        if self.is_inexact:
            return (2 - self.eps) * 2.0 ** (1 - self.min_exponent)
        return 1 if self.name == "bool" else int(np.iinfo(self.storage).max)

    @cached_property
    def min(self) -> Any:
        if self.is_inexact:
            return -self.max
        return 0 if self.name == "bool" else int(np.iinfo(self.storage).min)

    @quietly
    def round(self, values: Any) -> Array:
        """The nearest values of this dtype, in its storage type."""
        array = np.asarray(values).astype(self.storage)
        if self.name == "bfloat16":
            _round_to_bfloat16(array)
        return array

    @quietly
    def ulp(self, exact: Any) -> Array:
        """The gap between the numbers around `exact`; at a power of two, the smaller gap."""
        size = np.abs(exact)
        near = np.fmax(size.astype(np.float64, copy=False), self.smallest_normal * 1.5)
        near = np.fmin(near, self.max)
        # Stepping down first sends a power of two to the binade below.
        bits = near.view(np.int64) - (size <= near)
        bits &= 0x7FF0_0000_0000_0000
        return np.asarray(bits.view(np.float64) * self.eps)


def _round_to_bfloat16(single: Array) -> None:
    """In place, and to even. ml_dtypes gives the same bits, but takes a second to import."""
    bits, nan = single.view(np.uint32), np.isnan(single)
    if np.count_nonzero(nan):
        bits[nan] = bits[nan] & 0x8000_0000 | 0x7FC0_0000
    bits += (bits >> 16 & 1) + 0x7FFF
    bits &= 0xFFFF_0000


DTYPES = {
    each.name: each
    for each in (
        *(DType(name) for name in (*BOOL, *INTEGERS, "uint16", "uint32", "uint64")),
        DType("float16", 11, -14),
        DType("bfloat16", 8, -126),
        DType("float32", 24, -126),
        DType("float64", 53, -1022),
        DType("complex64", 24, -126),
        DType("complex128", 53, -1022),
    )
}
