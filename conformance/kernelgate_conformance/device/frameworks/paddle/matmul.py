"""Linear algebra."""

from __future__ import annotations

import paddle
from kernelgate_conformance.device.tables import Calls, named

CALLS: Calls = {
    **named("paddle", "addmm bmm cross dot kron matmul mv outer trace"),
    **named("paddle.linalg", "cholesky det inv solve triangular_solve"),
    "einsum": lambda operands, equation: paddle.einsum(equation, *operands),
    "linear": "paddle.nn.functional.linear",
    **named("paddle.linalg", "eigvalsh lu qr svd"),
    "baddbmm": "paddle.baddbmm",
    "lstsq": lambda x, y: paddle.linalg.lstsq(x, y)[0],
}
OUT = ["bmm", "dot", "matmul", "outer", "solve"]
