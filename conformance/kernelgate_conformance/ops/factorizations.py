"""Factorisations that are not unique, judged by what they must multiply back to."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near, Shaped
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import COMPLEX
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH, invalid
from kernelgate_conformance.spec import Context, Op

FAMILY = "linear algebra"

_REAL = ("float32", "float64")
_SQUARE = {"one": (1, 1), "batch": (2, 3, 4, 4), "odd": (35, 35)}
_TALL = {"tall": (2, 19, 5), "column": (7, 1)}
_WIDE = {"wide": (2, 5, 19), "row": (1, 7)}
_VALUES = ("ordinary", "scaled-down", "graded", "low-rank")


def _matrix(d: Draw) -> Array:
    shape, kind = d["shape"], d["values"]
    a = d.values(shape, "ordinary")
    if kind == "low-rank":
        return np.asarray(a[..., :1] * a[..., :1, :])
    scales = {"scaled-down": 2.0**-30, "graded": 2.0 ** -(np.arange(shape[-1]) % 12)}
    return np.asarray(a * scales.get(kind, 1))


def _given(*attributes: str) -> Build:
    return lambda d: Call({"x": d.wrap(_matrix(d))}, d.pick(*attributes))


def _backward_error(a: Any, case: Context) -> float:
    """Relative to the matrix's norm, in eps. Each of n reflections or sweeps rounds a few times,
    and those errors add as a random walk."""
    return float(8 * (2 + np.sqrt(max(a.shape[-2:]))) * (2 if case.dtype.is_complex else 1))


def _norm(a: Any) -> Any:
    return np.sqrt(np.sum(np.abs(a) ** 2, (-2, -1), keepdims=True))


def _in_double(a: Any) -> Any:
    """LAPACK has no long double, so for float64 the reference's error is counted too."""
    return a.astype(complex if a.dtype.kind == "c" else float)


def _real(case: Context) -> str:
    return _REAL[case.dtype.precision == 53]


def _differs(what: str, got: Array, wanted: Any, allowed: Any) -> str | None:
    gaps = np.abs(got - wanted)
    return None if np.all(gaps <= allowed) else f"{what} is off by {np.max(gaps):.3g}"


def _not_orthonormal(name: str, q: Array, allowed: float) -> str | None:
    gram = np.conj(np.swapaxes(q, -1, -2)) @ q
    return _differs(f"{name}^H {name} = I", gram, np.eye(q.shape[-1]), allowed)


def is_qr(outputs: list[Array], a: Array, size: Array, allowed: float) -> str | None:
    q, r = (each.astype(a.dtype) for each in outputs)
    return (
        _differs("the zero triangle of R", np.tril(r, -1), 0, 0)
        or _not_orthonormal("Q", q, allowed)
        or _differs("Q R = A", q @ r, a, allowed * size)
    )


def _qr(a: Any, mode: str, case: Context) -> list[Any]:
    *batch, m, n = a.shape
    k = m if mode == "complete" else min(m, n)
    # Householder's error is relative to each column's own length.
    lengths = np.sqrt(np.sum(np.abs(a) ** 2, -2, keepdims=True))
    holds = Holds(is_qr, a, lengths, _backward_error(a, case) * case.dtype.eps)
    return [Shaped((*batch, m, k)), Shaped((*batch, k, n)), holds]


def is_svd(outputs: list[Array], a: Array, size: Array, allowed: float) -> str | None:
    u, s, vh = (each.astype(a.dtype) for each in outputs)
    k = s.shape[-1]
    return (
        _not_orthonormal("U", u, allowed)
        or _not_orthonormal("V", np.swapaxes(vh, -1, -2), allowed)
        or _differs(
            "U S V^H = A", (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], a, allowed * size
        )
    )


def _svd(a: Any, full_matrices: bool, case: Context) -> list[Any]:
    *batch, m, n = a.shape
    error, k = _backward_error(a, case), min(m, n)
    values = np.linalg.svd(_in_double(a), compute_uv=False) if a.size else np.zeros((*batch, k))
    return [
        Shaped((*batch, m, m if full_matrices else k)),
        Near(values, magnitude=error * _norm(a)[..., 0], dtype=_real(case)),
        Shaped((*batch, n if full_matrices else k, n)),
        Holds(is_svd, a, _norm(a), error * case.dtype.eps),
    ]


def _hermitian_call(d: Draw) -> Call:
    """Only one triangle counts, and the other holds something else."""
    a = _matrix(d)
    return Call({"x": d.wrap(np.where(np.eye(a.shape[-1]), a.real, a))}, d.pick("UPLO"))


def _eigvalsh(a: Any, UPLO: Any, case: Context) -> Near:  # noqa: N803
    size = 2 * _norm(np.tril(a) if UPLO == "L" else np.triu(a))[..., 0]
    values = np.linalg.eigvalsh(_in_double(a), UPLO)
    return Near(values, magnitude=_backward_error(a, case) * size, dtype=_real(case))


def is_eigh(outputs: list[Array], a: Array, size: Array, allowed: float) -> str | None:
    values, vectors = (each.astype(a.dtype) for each in outputs)
    scaled = vectors * values[..., None, :]
    return _not_orthonormal("V", vectors, allowed) or _differs(
        "A V = V L", a @ vectors, scaled, allowed * size
    )


def _eigh(a: Any, UPLO: Any, case: Context) -> list[Any]:  # noqa: N803
    half = np.tril(a) if UPLO == "L" else np.triu(a)
    whole = half + np.conj(np.swapaxes(half, -1, -2)) * (1 - np.eye(a.shape[-1]))
    holds = Holds(is_eigh, whole, _norm(whole), _backward_error(a, case) * case.dtype.eps)
    return [_eigvalsh(a, UPLO, case), Shaped(a.shape), holds]


def is_lu(outputs: list[Array], a: Array, eps: float) -> str | None:
    """The pivots are LAPACK's: row i was swapped with row pivots[i], counting from 1."""
    packed, pivots = outputs[0].astype(a.dtype), outputs[1].astype(int) - 1
    (m, n), k, swapped = a.shape[-2:], pivots.shape[-1], a.copy()
    if np.any((pivots < np.arange(k)) | (pivots >= m)):
        return "a pivot names a row that is done already, or none"
    for *batch, row in np.ndindex(pivots.shape):
        pair = [row, pivots[(*batch, row)]]
        swapped[(*batch, pair)] = swapped[(*batch, pair[::-1])]
    lower, upper = np.tril(packed, -1)[..., :k] + np.eye(m, k), np.triu(packed)[..., :k, :]
    # LAPACK compares complex pivots by |re| + |im|.
    if not np.all(np.abs(lower) <= (2**0.5 if a.dtype.kind == "c" else 1) * (1 + 4 * eps)):
        return "L has an entry above 1, so a pivot was not the largest of its column"
    allowed = (min(m, n) + 4) * eps * (np.abs(lower) @ np.abs(upper))
    return _differs("L U = P A", lower @ upper, swapped, allowed)


def _lu(a: Any, case: Context) -> list[Any]:
    pivots = Shaped((*a.shape[:-2], min(a.shape[-2:])), "int32")
    return [Shaped(a.shape), pivots, Holds(is_lu, a, case.dtype.eps * (1 + case.dtype.is_complex))]


def _system(d: Draw) -> Call:
    """Of full rank, and well conditioned, so that no driver cuts a singular value off."""
    *batch, m, n = d["shape"]
    a = d.values(d["shape"], "ordinary") / (4 * max(m, n, 1) ** 0.5) + 2 * np.eye(m, n)
    y = d.tensor((*batch, m, d["columns"]), "ordinary")
    return Call({"x": d.wrap(a * (2.0**-30 if d["values"] == "scaled-down" else 1)), "y": y})


def _lstsq(a: Any, b: Any, case: Context) -> Near:
    """Wedin's bound: a backward error moves x by cond (|x| + |A^+| (|b| + |residual|))."""
    inverse = np.linalg.pinv(_in_double(a))
    x = inverse @ b
    largest = np.linalg.norm(inverse, 2, (-2, -1), keepdims=True) if a.size else 0
    size = largest * (_norm(a) * (_norm(x) + largest * _norm(b - a @ x)) + _norm(b))
    return Near(x, magnitude=_backward_error(a, case) * size)


def _op(
    name: str, reference: Any, build: Build, dtypes: Any = _REAL + COMPLEX, **axes: Levels
) -> Op:
    every: dict[str, Any] = {"values": _VALUES, "shape": _SQUARE | _TALL | _WIDE, **axes}
    grid = Grid(build, **every, layout=LAYOUTS[:5])
    return Op(name, reference, dtypes, [grid], gradient=None, composite_dtypes=())


OPS = [
    _op("eigh", _eigh, _hermitian_call, shape=_SQUARE, UPLO="LU"),
    _op("eigvalsh", _eigvalsh, _hermitian_call, shape=_SQUARE, UPLO="LU").but(
        refusals={"not-square": invalid((3, 4), UPLO="L")}
    ),
    _op("lstsq", _lstsq, _system, _REAL, values=_VALUES[:2], columns=(1, 4)).but(
        refusals={"mismatched-shapes": invalid((4, 3), (5, 2))},
        deterministic=False,
        judges_given_calls=False,
    ),
    _op("lu", _lu, _given(), values=_VALUES[:3]),
    _op("qr", _qr, _given("mode"), mode=("reduced", "complete")),
    _op("svd", _svd, _given("full_matrices"), full_matrices=BOTH),
]
_MATRICES = Signature(batch=lambda rows=2, height=3, width=2: (rows, height, width), longest=259)
SIGNATURES = {
    **dict.fromkeys(
        ("eigh", "eigvalsh"),
        Signature(batch=lambda rows=2, order=3: (rows, order, order), longest=67),
    ),
    "lstsq": _MATRICES.but(costly=True, lacks={"empty-y": "Its columns are an axis of their own."}),
    **dict.fromkeys(("lu", "qr", "svd"), _MATRICES),
}
