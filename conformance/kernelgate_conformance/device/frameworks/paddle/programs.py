"""Runs a call as a static program, which is where Paddle decomposes and fuses."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.messages import Unsupported, map_leaves

_NO_KERNEL = re.compile("Check data type error for op|The data type of .* must be")


@contextlib.contextmanager
def new_program() -> Iterator[Any]:
    place, program = paddle.get_device(), paddle.static.Program()
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program, paddle.static.Program()):  # noqa: SIM117
            with paddle.static.scope_guard(paddle.static.Scope()):
                yield program
    except TypeError as error:
        # Building a program looks up each op's kernel.
        if not _NO_KERNEL.search(str(error)):
            raise
        raise Unsupported(str(error).partition(", and expected")[0][:200]) from None
    finally:
        paddle.disable_static()
        paddle.set_device(place)


def require_bfloat16() -> None:
    """On the CPU, programs give bfloat16 to oneDNN, which needs AVX-512."""
    if paddle.get_device() == "cpu" and not paddle.base.core.supports_bfloat16():
        raise Unsupported("oneDNN, which programs use for bfloat16, has none on this CPU")


def to_host(tree: Any) -> Any:
    """Tensors can be read only in dynamic mode. bfloat16 comes as uint16, and goes back so."""
    return map_leaves(lambda x: x.numpy() if isinstance(x, paddle.Tensor) else x, tree)


def declare(tree: Any, feed: dict[str, Any]) -> Any:
    """Puts an input of the program in each array's place, and the array in `feed`."""

    def placeholder(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        name = f"input{len(feed)}"
        feed[name] = leaf
        return paddle.static.data(name, list(leaf.shape), leaf.dtype.name)

    return map_leaves(placeholder, tree)


def op_names(program: Any) -> set[str]:
    return {op.name() for op in program.global_block().ops}
