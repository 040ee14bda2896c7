"""How the frameworks' functions spell the ops that have specs."""

import ast
import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from kernelgate_conformance import catalog
from kernelgate_conformance.calls.cpu import Cpu
from kernelgate_conformance.calls.given import GivenCall

#: Each parameter's default, in order. `...` where it has none.
Parameters = Mapping[str, Any]

_OPERANDS = {"x": ..., "y": ...}
_COMMUTING = ("__radd__", "__rmul__")
_PADDLE_SPACES = (
    "paddle",
    "paddle.Tensor",
    "paddle.nn.functional",
    "paddle.fft",
    "paddle.linalg",
    "paddle.tensor",
)
#: The suite's tables wrap these, to pass Python numbers through their operators.
_PADDLE_ADAPTED = re.compile(
    r"add|subtract|multiply|(floor_)?divide|remainder|pow|nextafter|where|(not_)?equal"
    r"|(less|greater)_(than|equal)|(logical|bitwise)_(and|x?or|not)|bitwise_(left|right)_shift"
)
#: Paddle's functions of these names take other defaults or layouts than their specs' inputs.
_PADDLE_UNLIKE = {"put_along_axis", "take_along_axis", "scatter", "index_put", "one_hot", "logit"}

_TORCH_SPACES = ("torch", "torch.Tensor", "torch.nn.functional", "torch.special")
_TORCH_NAMES = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "true_divide": "divide",
    "neg": "negative",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less_than",
    "gt": "greater_than",
    "le": "less_equal",
    "ge": "greater_equal",
    "clamp": "clip",
    "logsigmoid": "log_sigmoid",
    "amax": "max",
    "amin": "min",
    "mm": "matmul",
    "cat": "concat",
    "equal": "",
}
_TORCH_KEYWORDS = {"input": "x", "other": "y", "dim": "axis", "exponent": "y", "tensors": "x"}
#: PyTorch's built-in functions have no signatures, so here they are, in the specs' words.
_TORCH = {
    "x, axis=None, keepdim=False": "all any argmax argmin max mean min nanmean nansum prod sum",
    "x, axis, keepdim=False": "logsumexp",
    "x, axis": "cumsum cumprod logcumsumexp cummax cummin softmax log_softmax",
    "x, axis=0": "concat stack",
    "x, axis=-1": "glu",
    "x, y": "matmul bmm mv dot outer kron",
    "input, x, y, beta=1, alpha=1": "addmm",
    "x, diagonal=0": "tril triu",
    "x, min=None, max=None": "clip",
    "x, alpha=1.0, inplace=False": "elu celu",
    "x, negative_slope=0.01, inplace=False": "leaky_relu",
    "x, beta=1.0, threshold=20.0": "softplus",
    "x, inplace=False": "relu relu6 silu mish selu hardswish hardsigmoid",
    "x, k, axis=-1, largest=True, sorted=True": "topk",
    "x, mask, value": "masked_fill",
    "x, mask": "masked_select",
}


def parameters(given: GivenCall, cpu: Cpu) -> tuple[str, Parameters]:
    """The op, and the function's parameters. There are none where it is not that op."""
    space, name = given.function.rpartition(".")[0], given.op
    if given.name.startswith("__"):
        plain = not given.name.startswith(("__r", "__i")) and "item" not in given.name
        return name, _OPERANDS if plain or given.name in _COMMUTING else {}
    if space in _TORCH_SPACES:
        name = _TORCH_NAMES.get(name, name)
        return name, _torch_parameters(name)
    direct = name in cpu.ops_called_directly or _PADDLE_ADAPTED.fullmatch(name)
    if space not in _PADDLE_SPACES or not direct or name in _PADDLE_UNLIKE:
        return name, {}
    return name, {key: _default(text) for key, text in cpu.parameters(given.function)}


def keywords(given: GivenCall, known: Parameters) -> dict[str, Any]:
    aliases = _TORCH_KEYWORDS if given.framework == "torch" else {}
    named = given.kwargs.items()
    found = {key if key in known else aliases.get(key, key): value for key, value in named}
    return {
        key: value
        for key, value in found.items()
        if key != "_stacklevel" and (key in known or value is not None)
    }


def _default(text: str | None) -> Any:
    try:
        return ... if text is None else math.inf if text == "inf" else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return ...


@cache
def _torch_parameters(name: str) -> Parameters:
    for signature, names in _TORCH.items():
        if name in names.split():
            parts = (each.partition("=") for each in signature.split(", "))
            return {key: _default(text or None) for key, _, text in parts}
    op = catalog.all_ops().get(name)
    return _OPERANDS if op and op.elementwise and name not in ("where", "lerp") else {}
