"""The graphs, as a model would spell them, and their run through torch.compile."""

from __future__ import annotations

import re
from typing import Any

import torch

from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.messages import Noted, Unsupported
from kernelgate_conformance.device.tables import Calls

# Inductor names a kernel after the ops in it.
_KERNEL = re.compile(r"^\w+?_fused_(\w+)_\d+ = ", re.MULTILINE)
_PASSES = re.compile("fusion.*count|folding|fuse_attention")


def activate(x: Any, name: str) -> Any:
    functional = torch.nn.functional
    return functional.leaky_relu(x, 0.25) if name == "leaky_relu" else getattr(functional, name)(x)


def conv_batch_norm(x: Any, residual: Any, activation: str, stride: int, **weights: Any) -> Any:
    y = torch.nn.functional.conv2d(x, weights["weight"], weights["bias"], stride, 1)
    statistics = [weights[name] for name in ("mean", "variance", "scale", "shift")]
    y = torch.nn.functional.batch_norm(y, *statistics, eps=weights["epsilon"])
    return activate(y if residual is None else y + residual, activation)


def matmul_bias_activation(x: Any, weight: Any, bias: Any, activation: str) -> Any:
    return activate(x @ weight + bias, activation)


def add_layer_norm(x: Any, residual: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    total = x + residual
    return torch.nn.functional.layer_norm(total, x.shape[-1:], weight, bias, epsilon), total


def add_rms_norm(x: Any, residual: Any, weight: Any, epsilon: float) -> Any:
    total = x + residual
    return torch.nn.functional.rms_norm(total, x.shape[-1:], weight, epsilon), total


def masked_attention(query: Any, key: Any, value: Any, mask: Any, scale: float) -> Any:
    return torch.softmax(query @ key.transpose(-1, -2) * scale + mask, -1) @ value


def fusion(call: Any, args: list[Any], attrs: dict[str, Any]) -> Noted:
    from torch._dynamo.utils import counters
    from torch._inductor import config, exc
    from torch._inductor.utils import run_and_get_code

    weights = {name: each for name, each in attrs.items() if torch.is_tensor(each)}
    others = {name: each for name, each in attrs.items() if name not in weights}

    def forward(self: Any, *inputs: Any) -> Any:
        return call(*inputs, **others, **{name: getattr(self, name) for name in weights})

    model = type("Graph", (torch.nn.Module,), {"forward": forward})().eval()
    for name, each in weights.items():
        model.register_parameter(name, torch.nn.Parameter(each, requires_grad=False))
    counters.clear()
    # Freezing is how inference folds weights. A cached graph would not say what was fused.
    with torch.no_grad(), config.patch(freezing=True, compile_threads=1, fx_graph_cache=False):
        try:
            compiled = torch.compile(model, fullgraph=True, dynamic=False)
            outputs, sources = run_and_get_code(compiled, *args)
        except Exception as error:
            if exc.InvalidCxxCompiler.__name__ in str(error):
                raise Unsupported("torch.compile found no C++ compiler") from None
            raise
    return Noted(outputs, {"fused": evidence("\n".join(sources), counters["inductor"])})


def evidence(source: str, passes: dict[str, int]) -> str:
    """The fusion passes that matched, and the generated kernels that hold more than one op."""
    kernels = [name.replace("_to_copy", "").strip("_") for name in _KERNEL.findall(source)]
    found = [name for name, count in passes.items() if count and _PASSES.search(name)]
    found += [name for name in kernels if "_" in name]
    return f"yes: {', '.join(dict.fromkeys(found))}" if found else "no"


CALLS: Calls = {
    **by_name(add_layer_norm, add_rms_norm, masked_attention, matmul_bias_activation),
    "conv_batch_norm_activation": conv_batch_norm,
    "widening_matmul": lambda x, y, dtype: x.to(dtype) @ y.to(dtype),
}
MODES: Calls = {"fusion": fusion}
