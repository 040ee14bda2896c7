"""Linear algebra."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.frameworks.jax._jitted import jitted
from kernelgate_conformance.device.tables import Calls, named


def matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    return jnp.matmul(x.mT if transpose_x else x, y.mT if transpose_y else y)


def addmm(addend: Any, x: Any, y: Any, beta: float, alpha: float) -> Any:
    return beta * addend + alpha * jnp.matmul(x, y)


def linear(x: Any, weight: Any, bias: Any) -> Any:
    return jnp.matmul(x, weight) if bias is None else jnp.matmul(x, weight) + bias


def triangular_solve(x: Any, y: Any, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    return jax.lax.linalg.triangular_solve(
        x, y, left_side=True, lower=not upper, transpose_a=transpose, unit_diagonal=unitriangular
    )


CALLS: Calls = {
    **named("jax.numpy", "cross kron outer trace"),
    **named("jax.numpy.linalg", "cholesky det inv solve"),
    "addmm": lambda *args, **attrs: jitted(addmm, *args, **attrs),
    "bmm": "jax.lax.batch_matmul",
    "dot": lambda x, y: jnp.dot(x, y) if x.ndim == 1 else jnp.einsum("bi,bi->b", x, y),
    "einsum": lambda operands, equation: jnp.einsum(equation, *operands),
    "linear": lambda *args: jitted(linear, *args),
    "matmul": matmul,
    "mv": "jax.numpy.matmul",
    "triangular_solve": triangular_solve,
}
NO_ERRORS = "compiled code cannot raise, so JAX returns NaN or infinity"
ACCEPTS = {
    "cholesky": {"not-definite": NO_ERRORS},
    "inv": {"singular": NO_ERRORS},
    "solve": {"singular": NO_ERRORS},
}
