"""The graphs, as a model would spell them, and their run through Paddle Inference."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.frameworks.paddle.programs import (
    declare,
    new_program,
    require_bfloat16,
    to_host,
)
from kernelgate_conformance.device.frameworks.paddle.registry import refuse_fallback
from kernelgate_conformance.device.messages import Noted, Unsupported, map_leaves, outputs_of
from kernelgate_conformance.device.tables import Calls

# These move data and compute nothing.
_PLUMBING = {"data", "fetch", "reshape", "transpose", "shadow_output", "onednn_to_paddle_layout"}


def activate(x: Any, name: str) -> Any:
    functional = paddle.nn.functional
    return functional.leaky_relu(x, 0.25) if name == "leaky_relu" else getattr(functional, name)(x)


def conv_batch_norm(x: Any, residual: Any, activation: str, stride: int, **weights: Any) -> Any:
    y = paddle.nn.functional.conv2d(x, weights["weight"], weights["bias"], stride, 1)
    statistics = [weights[name] for name in ("mean", "variance", "scale", "shift")]
    y = paddle.nn.functional.batch_norm(
        y, *statistics, epsilon=weights["epsilon"], use_global_stats=True
    )
    return activate(y if residual is None else y + residual, activation)


def matmul_bias_activation(x: Any, weight: Any, bias: Any, activation: str) -> Any:
    return activate(paddle.matmul(x, weight) + bias, activation)


def add_layer_norm(x: Any, residual: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    total = x + residual
    return paddle.nn.functional.layer_norm(total, x.shape[-1:], weight, bias, epsilon), total


def add_rms_norm(x: Any, residual: Any, weight: Any, epsilon: float) -> Any:
    total = x + residual
    return paddle.rsqrt(total.pow(2).mean(-1, keepdim=True) + epsilon) * total * weight, total


def masked_attention(query: Any, key: Any, value: Any, mask: Any, scale: float) -> Any:
    scores = paddle.matmul(query, key.transpose([0, 1, 3, 2])) * scale + mask
    return paddle.matmul(paddle.nn.functional.softmax(scores), value)


def fusion(call: Any, args: list[Any], attrs: dict[str, Any]) -> Noted:
    if args[0].dtype == paddle.bfloat16:
        require_bfloat16()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        feed = export(model, call, *to_host((args, attrs)))
        predictor = paddle.inference.create_predictor(configuration(model))
        inputs = [paddle.to_tensor(feed[name]) for name in predictor.get_input_names()]
        outputs = [paddle.to_tensor(each.numpy()) for each in predictor.run(inputs)[:-1]]
        before, after = (kernels(Path(folder, x)) for x in ("model.json", "_optimized.json"))
    refuse_fallback((name, None) for name in after)
    verdict = "yes" if len(after) < len(before) else "no"
    return Noted(outputs, {"fused": f"{verdict}: {len(before)} ops became {', '.join(after)}"})


def export(model: Path, call: Any, args: list[Any], attrs: dict[str, Any]) -> dict[str, Any]:
    def parameter(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        name = f"weight{len(weights)}"
        weights[name] = leaf
        dtype = leaf.dtype.name.replace("uint16", "bfloat16")
        return paddle.pir.core.create_parameter(
            getattr(paddle, dtype), leaf.shape, name, initializer=paddle.nn.initializer.Constant()
        )

    feed: dict[str, Any] = {"spare": np.zeros(1, np.float32)}
    weights: dict[str, Any] = {}
    with new_program() as program:
        outputs = outputs_of(call(*declare(args, feed), **map_leaves(parameter, attrs)))
        # A model with no weights cannot be saved, so every model also returns a spare one.
        outputs.append(parameter(np.zeros(1, np.float32)) + paddle.static.data("spare", [1]))
        for name, array in weights.items():
            paddle.static.global_scope().var(name).get_tensor().set(array, paddle.CPUPlace())
        executor = paddle.static.Executor(paddle.CPUPlace())
        inputs = [op.result(0) for op in program.global_block().ops if op.name() == "pd_op.data"]
        paddle.static.save_inference_model(str(model), inputs, outputs, executor, program=program)
    return feed


def configuration(model: Path) -> Any:
    """The device's own default passes."""
    weights = model.with_suffix(".pdiparams")
    weights.touch()
    config = paddle.inference.Config(str(model.with_suffix(".json")), str(weights))
    device, _, index = paddle.get_device().partition(":")
    if device == "gpu":
        config.enable_use_gpu(64, int(index))
    elif device == "xpu":
        config.enable_xpu()
        config.set_xpu_device_id(int(index))
    elif device != "cpu":
        config.enable_custom_device(device, int(index))
    config.enable_save_optim_model(True)
    config.disable_glog_info()
    return config


def kernels(path: Path) -> list[str]:
    """The ops that compute on the model's inputs. Those that only prepare weights are left out."""
    if not path.exists():
        raise Unsupported("this Paddle does not save its optimised program, so no fusion shows")
    (region,) = json.loads(path.read_text())["program"]["regions"]
    found: list[str] = []
    live: set[int] = set()
    for op in region["blocks"][0]["ops"]:
        name = op["#"].rpartition(".")[2].rstrip("_")
        is_input = name == "data" and "spare" not in json.dumps(op["A"])
        if is_input or any(each["%"] in live for each in op.get("I", ())):
            live.update(each["%"] for each in op["O"])
            found.append(name)
    return [name for name in found if name not in _PLUMBING]


CALLS: Calls = {
    **by_name(add_layer_norm, add_rms_norm, masked_attention, matmul_bias_activation),
    "conv_batch_norm_activation": conv_batch_norm,
    "widening_matmul": lambda x, y, dtype: paddle.matmul(x.cast(dtype), y.cast(dtype)),
}
MODES: Calls = {"fusion": fusion}
