"""Any of Paddle's tensor functions, called by its name."""

from __future__ import annotations

import contextlib
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import paddle
from kernelgate_conformance.device.calls.arguments import TARGET, Constant, call_with, results
from kernelgate_conformance.device.messages import Unsupported, map_leaves
from kernelgate_conformance.device.tables import Calls, resolve

NAMESPACES = (
    *("paddle", "paddle.nn.functional", "paddle.linalg", "paddle.fft", "paddle.signal"),
    *("paddle.geometric", "paddle.incubate", "paddle.incubate.nn.functional", "paddle.nn.quant"),
    *("paddle.vision.ops", "paddle.audio.functional", "paddle.text", "paddle.metric"),
    *("paddle.sparse", "paddle.sparse.nn.functional", "paddle.tensor", "paddle.Tensor"),
    "paddle._C_ops",
)
#: The modules that define functions of tensors, and nothing else.
_HOMES = re.compile(
    r"paddle\.(tensor\.(?!to_string|array|layer_function)|nn\.(functional|quant\.quantized_linear)"
    r"|fft|signal|geometric|incubate\.(nn\.functional|operators|tensor)|vision\.ops|sparse"
    r"|audio\.functional|text\.viterbi|metric|base\.dygraph\.generated|base\.libpaddle\.pir\.ops)"
)
#: The tensor's methods that are defined beside others, such as `numpy` and `register_hook`.
_METHODS = re.compile(
    r"__(r?(add|sub|mul|(true|floor)?div|mod|pow|matmul)|eq|ne|lt|le|gt|ge|abs|neg|[gs]etitem"
    r"|len|bool|nonzero|int|float)__|astype|clone|contiguous|detach|dim|item|tolist|type_as"
    r"|fill_|zero_|coalesce|is_coalesced|bfloat16|half|float|double|int|long|bool"
)
#: Files, other processes, programs and the host's own data.
_BARRED = re.compile(
    r"_.*[^_]|.*(monkey_patch|file|load|save|print|program|engine).*|(create|array)_.*"
    r"|to_tensor|tensor|asarray|from_numpy|sparse_c.._tensor|data|fetch|copy_to|barrier"
    r"|(c|mp|all|global|partial_all|distributed|dist|sync_comm)_.*|partial_allgather_?"
    r"|(broadcast|reduce)_?|reduce_scatter|(send|recv)_v2|moe_global_mesh_tensor"
)


def tensor_function(name: str) -> Callable[..., Any]:
    """Raises for any name that is not one, so that a file of calls can run nothing else."""
    namespace, _, last = name.rpartition(".")
    found = None
    if namespace in NAMESPACES and last.isidentifier() and not _BARRED.fullmatch(last):
        found = getattr(resolve(namespace), last, None)
    if namespace == "paddle._C_ops":
        fits = not last.startswith("_")
    else:
        method = namespace == "paddle.Tensor" and _METHODS.fullmatch(last)
        fits = bool(method or _HOMES.match(getattr(found, "__module__", None) or ""))
    if not (fits and inspect.isroutine(found)):
        raise Unsupported(
            f"{name} is not one of the tensor functions of Paddle {paddle.__version__}"
        )
    return found


def _argument(value: Any) -> Any:
    if isinstance(value, Constant):
        return paddle.framework._current_expected_place()
    return value


def _sparse(tensor: Any, form: str) -> Any:
    """Traced lines give a sparse tensor's dense shape. Channels stay dense in a layer's input."""
    if form == "csr":
        return tensor.to_sparse_csr()
    return tensor.to_sparse_coo(tensor.ndim - (form == "channels"))


def invoke(
    *given: Any,
    function: str,
    keywords: Sequence[str] = (),
    written: Sequence[int] = (),
    sparse: Sequence[str] = (),
    autocast: str | None = None,
) -> list[Any]:
    values = map_leaves(_argument, list(given))
    for number, form in enumerate(sparse):
        values[number] = _sparse(values[number], form) if form else values[number]
    with paddle.amp.auto_cast(dtype=autocast) if autocast else contextlib.nullcontext():
        returned = call_with(resolve(function), values, keywords)
    found = results(returned, values, written, paddle.is_tensor, paddle.to_tensor)
    # An op's optional outputs come back with no memory.
    return [
        x.to_dense() if x.is_sparse() else x for x in found if x._is_initialized() or x.size == 0
    ]


CALLS: Calls = {TARGET: invoke}
MODES: Calls = {"tensor function": tensor_function}
