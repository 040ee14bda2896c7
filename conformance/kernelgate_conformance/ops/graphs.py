"""Graphs that compilers and inference passes fuse.

Inputs are a model's activations. Tensors among the attributes are its weights, which a pass may
fold. The fusion kind derives each bound from the reference's own steps. Every form of a graph
is compiled once for each dtype, so there are few.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import DTypeName
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Build, Grid
from kernelgate_conformance.ops._stepwise import erf
from kernelgate_conformance.spec import Op

FAMILY = "fused graphs"

_HALVES = ("float16", "bfloat16")


def _gelu(x: Any) -> Any:
    return x * (1 + erf(x * 0.5**0.5)) * 0.5


_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.maximum(x, 0.25 * x),
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "silu": lambda x: x * (1 + np.tanh(x * 0.5)) * 0.5,
    "gelu": _gelu,
    "tanh": np.tanh,
}


def _conv_batch_norm(x: Any, residual: Any, activation: str, stride: int, **weights: Any) -> Any:
    """A 3 by 3 convolution with a padding of 1, written with the normalisation folded in."""
    deviation = np.sqrt(weights["variance"] + weights["epsilon"])
    folded = weights["weight"] * (weights["scale"] / deviation)[:, None, None, None]
    rows, columns = (np.arange(0, n, stride)[:, None] + np.arange(3) for n in x.shape[2:])
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    y = np.einsum("nchiwj,ocij->nohw", padded[:, :, rows][..., columns], folded)
    # Starting from a zero that depends on the input makes the folding's roundings count too.
    bias = np.zeros_like(y[0, :, 0, 0]) + (0 if weights["bias"] is None else weights["bias"])
    offset = (bias - weights["mean"]) / deviation * weights["scale"]
    y = y + offset[:, None, None] + weights["shift"][:, None, None]
    return _ACTIVATIONS[activation](y if residual is None else y + residual)


def _conv_inputs(d: Draw) -> Call:
    activation, stride, with_residual = d["form"]
    size = (2, 19, (9 - 1) // stride + 1, (11 - 1) // stride + 1)
    inputs = {"x": d.tensor((2, 3, 9, 11)), "residual": d.tensor(size) if with_residual else None}
    weights: dict[str, Any] = {x: d.tensor((19,), "ordinary") for x in ("mean", "scale", "shift")}
    weights["bias"] = d.tensor((19,), "ordinary") if stride > 1 else None
    weights["weight"] = d.wrap(d.values((19, 3, 3, 3), "ordinary") / 8)
    # Some variances are as small as epsilon, which then matters.
    weights["variance"] = d.wrap(4.0 ** d.rng.uniform(-5, 2, 19))
    return Call(inputs, {"activation": activation, "stride": stride, "epsilon": 2**-10, **weights})


def _matmul_bias(x: Any, weight: Any, bias: Any, activation: str) -> Any:
    return _ACTIVATIONS[activation](x @ weight + bias)


def _matmul_inputs(d: Draw) -> Call:
    activation, shape, columns = d["form"]
    weight = d.wrap(d.values((shape[-1], columns), "ordinary") / 16)
    attrs = {"weight": weight, "bias": d.tensor((columns,), "ordinary"), "activation": activation}
    return Call({"x": d.tensor(shape)}, attrs)


def _add_rms_norm(x: Any, residual: Any, weight: Any, epsilon: float) -> Any:
    """Both norms also return the sum, which the next block of a transformer takes."""
    total = x + residual
    return total / np.sqrt(np.mean(total * total, -1, keepdims=True) + epsilon) * weight, total


def _add_layer_norm(x: Any, residual: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    total = x + residual
    centred = total - np.mean(total, -1, keepdims=True)
    return _add_rms_norm(centred, 0, weight, epsilon)[0] + bias, total


def _norm_inputs(*weights: str) -> Build:
    def build(d: Draw) -> Call:
        shape = d["form"]
        attrs = {name: d.tensor(shape[-1:], "ordinary") for name in weights}
        return Call(
            {"x": d.tensor(shape), "residual": d.tensor(shape)}, {**attrs, "epsilon": 2**-10}
        )

    return build


def _attention(query: Any, key: Any, value: Any, mask: Any, scale: float) -> Any:
    scores = query @ np.swapaxes(key, -1, -2) * scale + mask
    top = np.take_along_axis(scores, np.argmax(scores, -1, keepdims=True), -1)
    weights = np.exp(scores - top)
    return weights / np.sum(weights, -1, keepdims=True) @ value


def _attention_inputs(d: Draw) -> Call:
    kind, queries, keys = d["form"]
    if kind == "causal":
        mask = np.where(np.tri(queries, keys, keys - queries), 0, -np.inf)[None, None]
    elif kind == "padding":
        mask = np.where(np.arange(keys) < np.reshape([keys - 1, 5], (2, 1, 1, 1)), 0, -1e4)
    else:
        mask = d.values((2, 3, queries, keys), "ordinary")
    query = d.wrap(d.values((2, 3, queries, 16)) / 4)
    key, value = (d.tensor((2, 3, keys, 16), "ordinary") for _ in range(2))
    return Call({"query": query, "key": key, "value": value, "mask": d.wrap(mask)}, {"scale": 0.25})


def _widening_inputs(d: Draw) -> Call:
    left, right = d["form"]
    return Call({"x": d.tensor(left), "y": d.tensor(right)}, {"dtype": DTypeName("float32")})


def _graph(
    name: str,
    reference: Callable[..., Any],
    build: Build,
    forms: Mapping[str, Any],
    values: Sequence[str],
    dtypes: Sequence[str] = ("float32", *_HALVES),
) -> Op:
    """The first dtype takes every form, and the others the first form."""
    first = next(iter(forms.values()))

    def where(row: dict[str, Any]) -> bool:
        return bool(row["dtype"] == dtypes[0] or row["form"] == first)

    grid = Grid(build, where=where, full=True, form=forms, values=("ordinary", *values))
    return Op(name, reference, dtypes, [grid], only_kind="fusion")


_ROWS = {"odd": (2, 7, 67), "wide": (3, 2048)}

OPS = [
    _graph(
        "conv_batch_norm_activation",
        _conv_batch_norm,
        _conv_inputs,
        {
            "add-relu": ("relu", 1, True),
            "relu6": ("relu6", 1, False),
            "strided-silu": ("silu", 2, False),
            "strided-add-hardswish": ("hardswish", 2, True),
        },
        ["near-zero"],
    ),
    _graph(
        "matmul_bias_activation",
        _matmul_bias,
        _matmul_inputs,
        {
            "relu": ("relu", (17, 515), 35),
            "gelu": ("gelu", (2, 9, 64), 32),
            "tanh": ("tanh", (1, 33), 33),
            "leaky-relu": ("leaky_relu", (16, 16), 16),
        },
        ["positive"],
    ),
    _graph(
        "add_layer_norm",
        _add_layer_norm,
        _norm_inputs("weight", "bias"),
        _ROWS,
        ["near-zero", "offset"],
    ),
    _graph("add_rms_norm", _add_rms_norm, _norm_inputs("weight"), _ROWS, ["near-zero", "large"]),
    _graph(
        "masked_attention",
        _attention,
        _attention_inputs,
        {"causal": ("causal", 19, 35), "padding": ("padding", 16, 16), "bias": ("bias", 7, 67)},
        ["large"],
    ),
    _graph(
        "widening_matmul",
        lambda x, y, dtype: x @ y,
        _widening_inputs,
        {"odd": ((17, 131), (131, 19)), "batched": ((2, 16, 64), (2, 64, 32))},
        ["large"],
        _HALVES,
    ),
]
