"""Linear algebra."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, named


def matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False, **out: Any) -> Any:
    return torch.matmul(x.mT if transpose_x else x, y.mT if transpose_y else y, **out)


def dot(x: Any, y: Any, **out: Any) -> Any:
    if x.ndim > 1:
        raise Unsupported("torch.dot takes vectors, not batches of them")
    return torch.dot(x, y, **out)


def trace(x: Any, offset: int, axis1: int, axis2: int) -> Any:
    if (x.ndim, offset, axis1, axis2) == (2, 0, 0, 1):
        return torch.trace(x)
    return torch.diagonal(x, offset, axis1, axis2).sum(-1)


def triangular_solve(
    x: Any, y: Any, upper: bool, transpose: bool, unitriangular: bool, **out: Any
) -> Any:
    x = x.mT if transpose else x
    return torch.linalg.solve_triangular(
        x, y, upper=upper != transpose, unitriangular=unitriangular, **out
    )


CALLS: Calls = {
    **named("torch", "addmm bmm kron mv outer"),
    **named("torch.linalg", "cholesky det inv solve"),
    "cross": lambda x, y, axis, **out: torch.linalg.cross(x, y, dim=axis, **out),
    "dot": dot,
    "einsum": lambda operands, equation: torch.einsum(equation, *operands),
    "linear": lambda x, weight, bias: torch.nn.functional.linear(x, weight.T, bias),
    "matmul": matmul,
    "trace": trace,
    "triangular_solve": triangular_solve,
    "baddbmm": "torch.baddbmm",
}
OUT = [name for name in CALLS if name not in ("einsum", "linear", "trace")]
CALLS.update(
    named("torch.linalg", "eigh eigvalsh matrix_power qr slogdet svd"),
    bilinear="torch.nn.functional.bilinear",
    cdist=lambda x, y, p: torch.cdist(x, y, p, "donot_use_mm_for_euclid_dist"),
    cholesky_solve="torch.cholesky_solve",
    cosine_similarity=lambda x, y, axis: torch.cosine_similarity(x, y, axis),
    dist="torch.dist",
    matrix_norm=lambda x, p, keepdim: torch.linalg.matrix_norm(x, p, keepdim=keepdim),
    lstsq=lambda x, y: torch.linalg.lstsq(x, y).solution,
    lu="torch.linalg.lu_factor",
)
CONVENTIONS = {name: {"zero_beta_ignores_input": True} for name in ("addmm", "baddbmm")}
