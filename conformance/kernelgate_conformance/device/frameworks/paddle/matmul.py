"""Linear algebra."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.tables import Calls, named


def slogdet(x: Any) -> Any:
    stacked = paddle.linalg.slogdet(x)
    return stacked[0], stacked[1]


CALLS: Calls = {
    **named("paddle.linalg", "cholesky_solve eigh matrix_norm matrix_power"),
    "bilinear": lambda x, y, weight, bias: paddle.nn.functional.bilinear(
        x, y, weight, None if bias is None else bias.unsqueeze(0)
    ),
    "cdist": lambda x, y, p: paddle.cdist(x, y, p, "donot_use_mm_for_euclid_dist"),
    "cosine_similarity": "paddle.nn.functional.cosine_similarity",
    "dist": "paddle.dist",
    "slogdet": slogdet,
    **named("paddle", "addmm bmm cross dot kron matmul mv outer trace"),
    **named("paddle.linalg", "cholesky det inv solve triangular_solve"),
    "einsum": lambda operands, equation: paddle.einsum(equation, *operands),
    "linear": "paddle.nn.functional.linear",
    **named("paddle.linalg", "eigvalsh lu qr svd"),
    "baddbmm": "paddle.baddbmm",
    "lstsq": lambda x, y: paddle.linalg.lstsq(x, y)[0],
}
OUT = ["bmm", "dot", "matmul", "outer", "solve"]
