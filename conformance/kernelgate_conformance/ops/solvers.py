"""Factorisations and solvers. Each bound carries a backward error through the exact inverse."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from kernelgate_conformance.answers import Holds, Near
from kernelgate_conformance.autodiff.definitions import allowing
from kernelgate_conformance.dtypes import COMPLEX, FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._by_signature import FINITE, by_signature, taking
from kernelgate_conformance.ops._layers import BOTH, invalid
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.spec import Context, Op

FAMILY = "linear algebra"

_DTYPES = ("float32", "float64", *COMPLEX)
_SHAPES = {
    "empty-batch": (0, 3, 3),
    "empty": (0, 0),
    "one": (1, 1),
    "two": (5, 2, 2),
    "three": (3, 3),
    "batch": (2, 3, 5, 5),
    "odd": (35, 35),
}
_MATRICES = ("ordinary", "ill-conditioned", "scaled-down")
_PIVOTING = (*_MATRICES, "small-diagonal", "permutation")


def _adjoint(a: Any) -> Any:
    return np.conjugate(np.swapaxes(a, -1, -2))


def _identity(a: Any) -> Any:
    return np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)


def _matrix(d: Draw, definite: bool = False) -> Any:
    """U S V, so that the singular values S, and with them the condition number, are known."""
    shape, kind = d["shape"], d["values"]
    n = shape[-1]
    if 0 in shape:
        return np.zeros(shape)
    if kind in ("permutation", "small-diagonal"):
        noise = d.values(shape, "ordinary") * (kind == "small-diagonal") / (8 * n)
        cycle = np.roll(np.eye(n), 1, 0) * d.rng.choice([-2, -1, 1, 2], (*shape[:-1], 1))
        return cycle + noise * np.where(np.eye(n), d.dtype.eps, 1)
    left, right = (np.linalg.qr(d.values(shape, "ordinary"))[0] for _ in range(2))
    sizes = 2.0 ** d.rng.uniform(-1, 1, (*shape[:-2], 1, n))
    if kind == "ill-conditioned":
        sizes[..., -1] = 2.0 ** -(d.dtype.precision // 2 - 2)
    if kind == "scaled-down":
        sizes *= 2.0 ** -min(30, 80 // n)  # the determinant stays a normal number
    matrix = (left * sizes) @ (_adjoint(left) if definite else right)
    if kind == "singular":
        matrix[..., n // 2, :] = 0
    return (matrix + _adjoint(matrix)) / 2 if definite else matrix


class _Eliminated(NamedTuple):
    solution: Any
    inverse: Any
    pivots: Any
    #: The largest entry of |L| |U|, to which the backward error of a factorisation is relative.
    growth: Any


def _eliminate(a: Any, b: Any) -> _Eliminated:
    """Gauss-Jordan with partial pivoting, since LAPACK has no long double."""
    n = a.shape[-1]
    work, rows = np.concatenate([a, _identity(a), b], -1), np.arange(n)
    pivots, sizes = [np.ones(a.shape[:-2], a.dtype)], np.zeros(a.shape)
    for k in range(n):
        best = k + np.argmax(np.abs(work[..., k:, k]), -1)[..., None]
        order = np.where(rows == k, best, np.where(rows == best, k, rows))[..., None]
        work, sizes = (np.take_along_axis(each, order, -2) for each in (work, sizes))
        column, pivot = work[..., k : k + 1], work[..., k : k + 1, k : k + 1]
        row = work[..., k : k + 1, :] / np.where(pivot == 0, 1, pivot)
        sizes = sizes + np.abs(column) * np.abs(row[..., :n]) * (rows >= k)[:, None]
        work = np.where((rows == k)[:, None], row, work - column * row)
        pivots.append(pivot[..., 0, 0] * np.where(best[..., 0] == k, 1, -1))
    growth = np.max(sizes, (-1, -2), keepdims=True) if n else np.zeros((*a.shape[:-2], 1, 1))
    return _Eliminated(work[..., 2 * n :], work[..., n : 2 * n], np.stack(pivots, -1), growth)


def _roundings(case: Context, count: int) -> Any:
    return (2 + np.sqrt(count)) * (2 if case.dtype.is_complex else 1)


def small_residual(outputs: list[Any], a: Any, b: Any, allowed: Any) -> str | None:
    """With an ill-conditioned matrix this is far stricter than any bound on the solution."""
    residual = np.abs(np.matmul(a, outputs[0].astype(a.dtype)) - b)
    if np.all(residual <= allowed):
        return None
    excess = float(np.max(residual / np.maximum(allowed, 1e-300)))
    return f"the residual |A x - b| is {excess:.3g} times what a stable solver leaves"


def _solve(a: Any, b: Any, case: Context) -> list[Near | Holds]:
    columns = b[..., None] if b.ndim == 1 else b
    found = _eliminate(a, columns)
    length = np.sum(np.abs(found.solution), -2, keepdims=True)
    backward = _roundings(case, 3 * a.shape[-1]) * found.growth * length
    magnitude = np.sum(np.abs(found.inverse), -1, keepdims=True) * backward
    parts = [found.solution, magnitude, backward * case.dtype.eps]
    exact, magnitude, allowed = (each[..., 0] if b.ndim == 1 else each for each in parts)
    return [Near(exact, magnitude=magnitude), Holds(small_residual, a, b, allowed)]


def _inv(a: Any, case: Context) -> Near:
    found = _eliminate(a, a[..., :0])
    size = np.abs(found.inverse)
    spread = np.sum(size, -1, keepdims=True) * np.sum(size, -2, keepdims=True)
    return Near(found.inverse, magnitude=_roundings(case, 3 * a.shape[-1]) * found.growth * spread)


def _det(a: Any, case: Context) -> Near:
    found = _eliminate(a, a[..., :0])
    exact = found.pivots[..., 0]
    for k in range(a.shape[-1]):
        exact = exact * found.pivots[..., k + 1]
    condition = np.sum(np.abs(found.inverse) * found.growth, (-1, -2))
    # The pivots may be multiplied by adding their logarithms.
    logarithms = np.sum(np.abs(np.log(np.abs(found.pivots))), -1)
    relative = _roundings(case, a.shape[-1]) * (condition + logarithms + 1)
    return Near(exact, magnitude=np.where(exact == 0, 0, np.abs(exact) * relative))


def _det_through_inverse(a: Any, case: Context) -> Near:
    """Kernels multiply the inverse by the determinant, which rounds even for a 1 by 1 matrix."""
    return _det(allowing(a, lambda gradient: 2 * case.dtype.eps * np.abs(gradient.value)), case)


def _slogdet(a: Any, case: Context) -> list[Near]:
    """The determinant's relative error is the absolute error of its logarithm."""
    det = _det(a, case)
    size = np.abs(det.exact)
    return [Near(np.sign(det.exact)), Near(np.log(size), 4, magnitude=det.magnitude / size)]


def _cholesky_solve(b: Any, factor: Any, upper: bool, case: Context) -> Near:
    """Two triangular solves. The second carries the error of the first."""
    lower = np.tril(np.swapaxes(factor, -1, -2) if upper else factor)
    options: dict[str, Any] = {"upper": False, "unitriangular": False, "case": case}
    first = _triangular_solve(lower, b, transpose=False, **options)
    second = _triangular_solve(lower, first.exact, transpose=True, **options)
    inverse = np.swapaxes(_eliminate(lower, b[..., :0]).inverse, -1, -2)
    return Near(
        second.exact, magnitude=second.magnitude + np.matmul(np.abs(inverse), first.magnitude)
    )


def _factored_system(d: Draw) -> Call:
    call = _triangular_call(d.but(transpose=False, unitriangular=False))
    factor = d.wrap((np.triu if d["upper"] else np.tril)(call.inputs["x"].data))
    return Call({"x": call.inputs["y"], "y": factor}, d.pick("upper"))


def _matrix_power(a: Any, n: int, case: Context) -> Any:
    found = a if n else 0 * a + _identity(a)
    for _ in range(n - 1):
        found = found @ a
    return found


def _cholesky(a: Any, upper: bool, case: Context) -> Near:
    n = a.shape[-1]
    rest, columns = (a + _adjoint(a)) / 2, [a[..., :0]]
    for k in range(n):
        column = rest[..., k : k + 1] / np.sqrt(rest[..., k : k + 1, k : k + 1])
        columns.append(np.where((np.arange(n) >= k)[:, None], column, 0))
        rest = rest - columns[-1] * _adjoint(columns[-1])
    lower = np.concatenate(columns, -1)
    size = np.abs(lower)
    carried = np.matmul(np.abs(_eliminate(lower, a[..., :0]).inverse), size)
    change = np.matmul(carried, np.swapaxes(carried, -1, -2)) * np.tri(n)
    magnitude = _roundings(case, n + 1) * np.matmul(size, change)
    if upper:
        return Near(_adjoint(lower), magnitude=np.swapaxes(magnitude, -1, -2))
    return Near(lower, magnitude=magnitude)


def _triangular_call(d: Draw) -> Call:
    """The other triangle, and a unit diagonal, hold values that must not be read."""
    shape = d["shape"]
    n = shape[-1]
    diagonal = d.values(shape, "positive") * d.rng.choice([-1, 1], shape)
    matrix = np.where(np.eye(n), diagonal, d.values(shape, "ordinary") / (2 + n / 2))
    if d["values"] == "scaled-down":
        matrix = matrix * 2.0**-30
    if d["values"] == "nan-unused":
        unused = np.tri(n, k=-1 + d["unitriangular"], dtype=bool)
        matrix = np.where(unused if d["upper"] else unused.T, np.nan, matrix)
    inputs = {"x": d.wrap(matrix), "y": d.tensor((*shape[:-1], d["columns"]), "ordinary")}
    return Call(inputs, d.pick("upper", "transpose", "unitriangular"))


def _triangular_solve(
    a: Any, b: Any, upper: bool, transpose: bool, unitriangular: bool, case: Context
) -> Near:
    n = a.shape[-1]
    used = np.tri(n, k=-unitriangular, dtype=bool)
    a = np.where(used.T if upper else used, a, np.eye(n) * unitriangular)
    a = np.swapaxes(a, -1, -2) if transpose else a
    found = _eliminate(a, b)
    backward = np.matmul(np.abs(a), np.abs(found.solution))
    magnitude = _roundings(case, n + 1) * np.matmul(np.abs(found.inverse), backward)
    return Near(found.solution, magnitude=magnitude)


def _one_matrix(d: Draw) -> Call:
    return Call({"x": d.wrap(_matrix(d))})


def _definite(d: Draw) -> Call:
    return Call({"x": d.wrap(_matrix(d, definite=True))}, d.pick("upper"))


def _system(d: Draw) -> Call:
    matrix, shape = _matrix(d), d["shape"]
    # Where b = A x for a modest x, multiplying by the inverse leaves a large residual.
    b = matrix @ d.values((*shape[:-1], d["columns"]), "ordinary")
    vector = len(shape) == 2 and d["columns"] == 1
    return Call({"x": d.wrap(matrix), "y": d.wrap(b[:, 0] if vector else b)})


def _op(
    name: str,
    reference: Callable[..., Any],
    build: Build,
    refusals: Mapping[str, Build],
    **axes: Levels,
) -> Op:
    every: dict[str, Any] = {"shape": _SHAPES, "layout": LAYOUTS[:5], **axes}
    grid = Grid(build, **every, call=("plain", "out", "after"))
    return Op(name, reference, _DTYPES, [grid], refusals=refusals)


_NOT_SQUARE = {"not-square": invalid((3, 4))}
_RANK_ONE = [[1, 2], [2, 4]]
_TRIANGLE = {"upper": True, "transpose": False, "unitriangular": False}

OPS = [
    # Only the Hermitian part of a complex gradient is defined.
    _op(
        "cholesky",
        _cholesky,
        _definite,
        {
            "not-square": invalid((3, 4), upper=False),
            "not-definite": lambda d: Call({"x": d.wrap([[1, 2], [2, 1]])}, {"upper": False}),
        },
        values=_MATRICES,
        upper=BOTH,
    ).with_gradient(where=lambda row: row["dtype"] in FLOATS),
    _op("det", _det, _one_matrix, _NOT_SQUARE, values=(*_PIVOTING, "singular")).with_gradient(
        where=lambda row: row["values"] != "singular", definition=_det_through_inverse
    ),
    _op(
        "inv",
        _inv,
        _one_matrix,
        {**_NOT_SQUARE, "singular": lambda d: Call({"x": d.wrap(_RANK_ONE)})},
        values=_PIVOTING,
    ),
    _op(
        "solve",
        _solve,
        _system,
        {
            "not-square": invalid((3, 4), (3, 2)),
            "mismatched-shapes": invalid((3, 3), (4, 2)),
            "singular": lambda d: Call({"x": d.wrap(_RANK_ONE), "y": d.tensor((2, 1))}),
        },
        values=_PIVOTING,
        columns=(1, 4),
    ),
    _op(
        "triangular_solve",
        _triangular_solve,
        _triangular_call,
        {"mismatched-shapes": invalid((3, 3), (4, 2), **_TRIANGLE)},
        values=("ordinary", "scaled-down", "nan-unused"),
        columns=(1, 4),
        upper=BOTH,
        transpose=BOTH,
        unitriangular=BOTH,
    ),
]

_SQUARE = Signature(batch=lambda rows=2, order=3: (rows, order, order), longest=19)
_SYSTEMS = _SQUARE.but(lacks={"empty-y": "Its columns are an axis of their own."})
SIGNATURES = {
    **dict.fromkeys(("cholesky", "det", "inv"), _SQUARE),
    **dict.fromkeys(("solve", "triangular_solve"), _SYSTEMS),
}

OPS += [
    by_signature(
        "cholesky_solve",
        _cholesky_solve,
        _DTYPES[:2],
        _factored_system,
        _SYSTEMS.but(lacks={"empty-x": _SYSTEMS.lacks["empty-y"]}),
        values=["ordinary"],
        columns=(1, 4),
        upper=BOTH,
    ).but(gradient=None),
    by_signature(
        "matrix_power",
        stepwise(_matrix_power),
        _DTYPES[:2],
        taking("n"),
        _SQUARE,
        values=FINITE,
        n=(3, 0, 1, 2, 6),
    ),
    by_signature("slogdet", _slogdet, _DTYPES[:2], _one_matrix, _SQUARE, values=_PIVOTING),
]
