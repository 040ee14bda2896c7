"""Prim decomposition, proved by comparing the program with the one built without it."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.decomposing import decomposed
from kernelgate_conformance.device.differentiating import function_of
from kernelgate_conformance.device.frameworks.paddle.gradient import gradient
from kernelgate_conformance.device.frameworks.paddle.programs import (
    declare,
    new_program,
    op_names,
    require_bfloat16,
    to_host,
)
from kernelgate_conformance.device.frameworks.paddle.registry import refuse_fallback
from kernelgate_conformance.device.messages import Noted, Unsupported, outputs_of
from kernelgate_conformance.device.tables import Calls


def composite(call: Any, args: list[Any], attrs: dict[str, Any], **options: Any) -> Noted:
    given = to_host((args, attrs, options))
    with new_program() as program:
        try:
            build(program, call, given, {}, prim=False)
        except Exception as error:
            problem = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise Unsupported(f"this call makes no static program: {problem}") from None
        whole = op_names(program)
    feed: dict[str, Any] = {}
    with new_program() as program:
        outputs = build(program, call, given, feed, prim=True)
        rules = whole - op_names(program)
        if not any(name.endswith("_grad") or not options for name in rules):
            raise Unsupported("with prim on, the program keeps its ops: Paddle has no rule here")
        refuse_fallback(map(kernel_of, program.global_block().ops))
        arrays = run(program, feed, outputs)

    def native() -> Any:
        return gradient(call, args, attrs, **options) if options else call(*args, **attrs)

    return decomposed([paddle.to_tensor(each) for each in arrays], rules, native, to_array)


def build(program: Any, call: Any, given: Any, feed: dict[str, Any], prim: bool) -> list[Any]:
    """As `to_static` does: the forward ops are decomposed, then differentiated by prim rules."""
    from paddle.autograd.ir_backward import grad
    from paddle.decomposition import decompose

    args, attrs, options = declare(given, feed)
    paddle.base.core._set_prim_all_enabled(prim)
    try:
        if not options:
            outputs = outputs_of(call(*args, **attrs))
            return list(decompose(program, outputs)) if prim else outputs
        function, inputs, cotangents = function_of(call, args, attrs, **options)
        for each in inputs:
            each.stop_gradient = False
        outputs = function(*inputs)
        found = grad(
            decompose(program, outputs) if prim else outputs, inputs, cotangents, allow_unused=True
        )
        return [
            paddle.zeros(x.shape, x.dtype) if found[i] is None else found[i]
            for i, x in enumerate(inputs)
        ]
    finally:
        paddle.base.core._set_prim_all_enabled(False)


def run(program: Any, feed: dict[str, Any], outputs: list[Any]) -> Any:
    try:
        return paddle.static.Executor().run(program, feed, outputs)
    except (RuntimeError, ValueError) as error:
        if "kernel output args (0)" in str(error):
            raise Unsupported("an op of the program has no kernel for this dtype") from None
        if any(each.dtype == np.uint16 for each in feed.values()):
            require_bfloat16()
        raise


def kernel_of(op: Any) -> tuple[str, str | None]:
    dtypes = [x.dtype.name.lower() for x in op.operands_source()[:1] if x.is_dense_tensor_type()]
    return op.name().rpartition(".")[2].rstrip("_"), next(iter(dtypes), None)


def to_array(tensor: Any) -> Any:
    data = tensor.numpy()
    return (data.astype(np.uint32) << 16).view(np.float32) if data.dtype == np.uint16 else data


MODES: Calls = {"composite": composite}
