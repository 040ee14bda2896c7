"""Any of PyTorch's tensor functions, called by its name."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from kernelgate_conformance.device.calls.arguments import TARGET, Constant, call_with, results
from kernelgate_conformance.device.messages import Unsupported, map_leaves
from kernelgate_conformance.device.tables import Calls, resolve

NAMESPACES = (
    *("torch.nn.functional", "torch.linalg", "torch.fft", "torch.special", "torch"),
    *("torch.Tensor", "torch._C._nn", "torch.ops.aten"),
)
_OPERATOR = re.compile(
    r"__([ri]?(add|sub|mul|(true|floor)?div|mod|pow|matmul|and|x?or|[lr]shift)"
    r"|eq|ne|lt|le|gt|ge|abs|neg|pos|invert|[gs]etitem)__|float|double|half|bfloat16|long|int|bool"
)
#: Files, storage, the host's own data, and what asks about a tensor and runs no kernel.
_BARRED = re.compile(
    r".*(file|save|load|print|storage|pin_memory|backward_|_assert|_cufft|_nested|_sparse|_mkldnn).*"
    r"|tensor|as_tensor|asarray|backward|set_|record_stream|detach_?|requires_grad_|retain_grad"
    r"|cpu|cuda|data|_version|is_.*|size|stride|dim|numel|item|tolist|manual_seed|initial_seed"
)


@functools.cache
def _python_functions() -> frozenset[Any]:
    return frozenset(torch.overrides.get_overridable_functions()[torch.nn.functional])


def tensor_function(name: str) -> Callable[..., Any]:
    """Raises for any name that is not one, so that a file of calls can run nothing else."""
    namespace, _, last = name.rpartition(".")
    if namespace in NAMESPACES and last.isidentifier() and not _BARRED.fullmatch(last):
        found = getattr(resolve(namespace), last, None)
        prefix = namespace[len("torch.") :] + "_"
        known = _is_op(last) or _is_op(prefix + last) or _OPERATOR.fullmatch(last)
        if callable(found) and (known or (namespace == "torch.nn.functional" and _is_layer(found))):
            return found  # type: ignore[no-any-return]
    raise Unsupported(f"{name} is not one of the tensor functions of PyTorch {torch.__version__}")


def _is_op(name: str) -> bool:
    schemas = torch._C._jit_get_schemas_for_operator(f"aten::{name}")
    return any("Tensor" in str(schema) for schema in schemas)


def _is_layer(function: Any) -> bool:
    inner = getattr(function, "__wrapped__", function)
    return (
        function in _python_functions()
        or inner in _python_functions()
        or (getattr(function, "__module__", "") == "torch._C._nn")
    )


def _argument(value: Any) -> Any:
    if not isinstance(value, Constant):
        return value
    return torch.get_default_device() if value.name == "device" else getattr(torch, value.name)


def invoke(
    *given: Any,
    function: str,
    keywords: Sequence[str] = (),
    written: Sequence[int] = (),
    autocast: str | None = None,
) -> list[Any]:
    values, device = map_leaves(_argument, list(given)), torch.get_default_device().type
    with torch.autocast(device, getattr(torch, autocast)) if autocast else contextlib.nullcontext():
        returned = call_with(resolve(function), values, keywords)
    found = results(returned, values, written, torch.is_tensor, torch.from_numpy)
    return [x if x.layout == torch.strided else x.to_dense() for x in found]


CALLS: Calls = {TARGET: invoke}
MODES: Calls = {"tensor function": tensor_function}
