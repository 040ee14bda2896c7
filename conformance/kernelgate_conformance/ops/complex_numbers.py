"""Taking complex numbers apart, and putting them together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import COMPLEX
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import by_signature, taking, taking_two
from kernelgate_conformance.ops._elementwise import ONE_OPERAND, TWO_OPERANDS, unary
from kernelgate_conformance.spec import Context

FAMILY = "unary"

_REAL = ("float32", "float64")
_VALUES = ("ordinary", "near-zero", "ties")


def _giving(dtypes: tuple[str, ...], function: Callable[..., Any], **terms: Any) -> Any:
    """A reference whose result is the one of those dtypes that is as precise as its input."""

    def reference(*operands: Any, case: Context) -> Near:
        return Near(function(*operands), dtype=dtypes[case.dtype.precision == 53], **terms)

    return reference


def _joined(real: Any, imag: Any) -> Any:
    return real + 1j * imag


OPS = [
    unary("angle", _giving(_REAL, lambda x: np.arctan2(x.imag, x.real), ulps=6), 0, COMPLEX),
    unary("conj", lambda x: np.conjugate(x), 0, COMPLEX),
    unary("imag", _giving(_REAL, np.imag), 0, COMPLEX),
    unary("real", _giving(_REAL, np.real), 0, COMPLEX),
    by_signature(
        "complex", _giving(COMPLEX, _joined), _REAL, taking_two(), TWO_OPERANDS, values=_VALUES
    ),
    by_signature(
        "as_real",
        _giving(_REAL, lambda x: np.stack([x.real, x.imag], -1)),
        COMPLEX,
        taking(),
        ONE_OPERAND,
        values=_VALUES,
    ),
    # Frameworks view the pairs in place, and so take only dense ones.
    by_signature(
        "as_complex",
        _giving(COMPLEX, lambda x: _joined(x[..., 0], x[..., 1])),
        _REAL,
        taking(),
        Signature(
            pairs=lambda rows=5, columns=7: (rows, columns, 2),
            pair=lambda: (2,),
            lacks={"empty-x": "A number has two parts."},
        ),
        values=_VALUES,
        layout=["contiguous"],
    ),
]
# Given a real tensor, frameworks differ on what these do.
OPS = [op.but(judges_given_calls=False) for op in OPS]
