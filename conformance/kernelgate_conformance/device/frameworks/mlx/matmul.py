"""Linear algebra."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, named


def matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    x = mx.swapaxes(x, -1, -2) if transpose_x else x
    return mx.matmul(x, mx.swapaxes(y, -1, -2) if transpose_y else y)


def dot(x: Any, y: Any) -> Any:
    if x.ndim > 1:
        raise Unsupported("MLX has no dot product of batches")
    return mx.inner(x, y)


def kron(x: Any, y: Any) -> Any:
    if not (x.size and y.size):
        raise Unsupported("MLX's kron refuses empty arrays by design")
    return mx.kron(x, y)


def linear(x: Any, weight: Any, bias: Any) -> Any:
    return mx.matmul(x, weight) if bias is None else mx.addmm(bias, x, weight)


def triangular_solve(x: Any, y: Any, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    if unitriangular:
        raise Unsupported("MLX's solve_triangular always reads the diagonal")
    x = mx.swapaxes(x, -1, -2) if transpose else x
    return mx.linalg.solve_triangular(x, y, upper=upper != transpose)


CALLS: Calls = {
    **named("mlx.core", "addmm outer trace"),
    **named("mlx.core.linalg", "cholesky cross det inv solve"),
    "bmm": "mlx.core.matmul",
    "dot": dot,
    "einsum": lambda operands, equation: mx.einsum(equation, *operands),
    "kron": kron,
    "linear": linear,
    "matmul": matmul,
    "mv": "mlx.core.matmul",
    "triangular_solve": triangular_solve,
}
LACKS = {
    **dict.fromkeys(("cholesky", "det", "inv", "solve", "triangular_solve"), "complex64"),
    "dot": "int32 int64",
    "matmul": "int32 int64",
}
ACCEPTS = {"cholesky": {"not-definite": "MLX documents the result as undefined"}}
