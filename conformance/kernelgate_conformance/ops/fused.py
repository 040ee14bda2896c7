"""Layers of transformers that frameworks offer as one kernel."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.definitions import stored
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH, PRODUCT_VALUES, operand, parameter, product
from kernelgate_conformance.ops._stepwise import erf, sigmoid, stepwise
from kernelgate_conformance.ops.normalization import layer_norm, rms_norm
from kernelgate_conformance.spec import Context, Op

FAMILY = "language models"

_ROWS = {"decode": (1, 128), "odd": (2, 3, 67), "wide": (2, 4099)}


def _activated(x: Any, name: str) -> Any:
    if name in ("swiglu", "geglu"):
        gate, value = np.split(x, 2, -1)
        return _activated(gate, "silu" if name == "swiglu" else "gelu") * value
    if name == "gelu":
        return x / 2 * (1 + erf(x / math.sqrt(2)))
    return x * sigmoid(x) if name == "silu" else np.maximum(x, 0)


def _bias_act_call(d: Draw) -> Call:
    *batch, width = d["shape"]
    width *= 2 if d["activation"].endswith("glu") else 1
    inputs = {"x": d.tensor((*batch, width)), "bias": parameter(d, (width,)) if d["bias"] else None}
    return Call(inputs, d.pick("activation"))


def _bias_act(x: Any, bias: Any, activation: str, case: Context) -> Any:
    return _activated(x if bias is None else x + bias, activation)


def _norm_call(d: Draw) -> Call:
    shape, width = d["shape"], d["shape"][-1:]
    inputs = {
        "x": operand(d, shape),
        "weight": parameter(d, width),
        "norm_bias": parameter(d, width) if d["norm_bias"] else None,
        "residual": d.tensor(shape, "ordinary") if d["adds"] != "nothing" else None,
        "bias": parameter(d, width) if d["adds"] == "both" else None,
    }
    return Call(inputs, d.pick("epsilon"))


def _with_residual(centres: bool) -> Any:
    def reference(
        x: Any, weight: Any, norm_bias: Any, residual: Any, bias: Any, epsilon: float, case: Context
    ) -> list[Near]:
        """The norm of x + bias + residual, then that sum if there is a residual."""
        total, size = x, np.zeros(x.shape)
        for term in (each for each in (bias, residual) if each is not None):
            total = stored(total + term)
            size = size + (np.abs(x) + np.abs(term) + np.abs(total)) / 2
        shape = x.shape[-1:]
        if centres:
            near = layer_norm(total, weight, norm_bias, shape, epsilon, case)
        else:
            near = rms_norm(total, weight, shape, epsilon, case, norm_bias)
        if residual is None:
            return [near]
        # The sum may be rounded first, which moves each element, the mean and the deviation.
        centred = total - centres * np.mean(total, -1, keepdims=True)
        deviation = np.sqrt(np.mean(centred * centred, -1, keepdims=True) + epsilon)
        spread = np.sqrt(np.mean(size * size, -1, keepdims=True))
        moved = np.abs(weight) * (size + spread * (1 + np.abs(centred) / deviation)) / deviation
        return [
            replace(near, stored=near.stored + moved),
            Near(total, stored=size, signed_zero=False),
        ]

    return reference


def _linear_call(d: Draw) -> Call:
    *batch, inputs, outputs = d["shape"]
    x = d.tensor((*batch, inputs))
    weight = d.tensor((outputs, inputs) if d["transpose_weight"] else (inputs, outputs))
    tensors = {"x": x, "weight": weight, "bias": parameter(d, (outputs,))}
    return Call(tensors, d.pick("transpose_weight"))


def _linear(x: Any, weight: Any, bias: Any, transpose_weight: bool, case: Context) -> Near:
    weight = weight.T if transpose_weight else weight
    return product(case, x @ weight, np.abs(x) @ np.abs(weight), len(weight), bias)


def _feedforward_call(d: Draw) -> Call:
    *batch, width, hidden = d["shape"]
    inputs = {
        "x": d.tensor((*batch, width)),
        "weights": [
            d.wrap(d.values(x) / (2 * x[0] ** 0.5)) for x in ((width, hidden), (hidden, width))
        ],
        "biases": [parameter(d, (n,)) for n in (hidden, width)],
        "norm": [parameter(d, (width,)) for _ in range(2)],
    }
    return Call(inputs, d.pick("activation", "pre_layer_norm"))


def _feedforward(
    x: Any,
    weights: Any,
    biases: Any,
    norm: Any,
    activation: str,
    pre_layer_norm: bool,
    case: Context,
) -> Any:
    """With no dropout, and an epsilon of 2^-10."""

    def normalised(y: Any) -> Any:
        return layer_norm(y, norm[0], norm[1], y.shape[-1:], 2.0**-10, case).exact

    hidden = _activated(
        (normalised(x) if pre_layer_norm else x) @ weights[0] + biases[0], activation
    )
    total = x + (hidden @ weights[1] + biases[1])
    return total if pre_layer_norm else normalised(total)


def _op(name: str, reference: Any, build: Build, **axes: Levels) -> Op:
    every: dict[str, Any] = {"values": ["ordinary"], "shape": _ROWS, **axes}
    grid = Grid(build, **every, layout=LAYOUTS[:4])
    return Op(name, reference, FLOATS[:3], [grid], composite_dtypes=())


_NORMS: dict[str, Any] = {
    "values": ("ordinary", "offset", "hundreds", "thousandths"),
    "adds": ("both", "residual", "nothing"),
    "norm_bias": (True, False),
    "epsilon": (1e-5, 2.0**-10),
}

OPS = [
    _op(
        "fused_bias_act",
        stepwise(_bias_act),
        _bias_act_call,
        values=("ordinary", "near-zero", "ties"),
        activation=("swiglu", "geglu", "gelu"),
        bias=(True, False),
    ).but(judges_given_calls=False),
    _op(
        "fused_feedforward",
        stepwise(_feedforward),
        _feedforward_call,
        shape={"decode": (1, 1, 16, 64), "odd": (2, 3, 19, 35)},
        activation=("relu", "gelu"),
        pre_layer_norm=BOTH,
    ).but(judges_given_calls=False),
    _op("fused_layer_norm", _with_residual(True), _norm_call, **_NORMS)
    .but(judges_given_calls=False)
    .with_gradient(fused=True),
    _op(
        "fused_linear",
        _linear,
        _linear_call,
        values=PRODUCT_VALUES,
        shape={
            "decode": (1, 64, 24),
            "odd": (17, 33, 19),
            "tokens": (2, 5, 64, 24),
            "deep": (3, 4099, 2),
        },
        transpose_weight=BOTH,
    ),
    _op("fused_rms_norm", _with_residual(False), _norm_call, **_NORMS)
    .but(judges_given_calls=False)
    .with_gradient(fused=True),
]
_TOKENS = Signature(
    tokens=lambda rows=5, width=8: (rows, width),
    models={"hidden-states": {"rows": 1025, "width": 4096}},
)
_NORMALISED = _TOKENS.but(lacks={"empty-width": "No elements have no statistics."})
SIGNATURES = {
    "fused_bias_act": _TOKENS,
    "fused_feedforward": Signature(
        tokens=lambda rows=2, tokens=3, width=4, hidden=6: (rows, tokens, width, hidden),
        lacks=dict.fromkeys(("empty-width", "empty-hidden"), "A layer has weights."),
    ),
    "fused_layer_norm": _NORMALISED,
    "fused_linear": Signature(tokens=lambda rows=5, inner=8, columns=4: (rows, inner, columns)),
    "fused_rms_norm": _NORMALISED,
}
