"""One step of each optimizer."""

from __future__ import annotations

from typing import Any

import mlx.core as mx

from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, resolve


def _step(optimizer: Any, param: Any, grad: Any, step: int = 1, **state: Any) -> list[Any]:
    parameters = {"weight": mx.array(param)}
    optimizer.init(parameters)
    optimizer.state["weight"].update(state)
    optimizer.state["step"] = mx.array(step - 1, mx.uint64)
    moved = optimizer.apply_gradients({"weight": grad}, parameters)
    return [moved["weight"], *(optimizer.state["weight"][name] for name in state)]


def _sgd(param: Any, grad: Any, **options: Any) -> Any:
    return _step(resolve("mlx.optimizers.SGD")(**options), param, grad)


def _momentum(param: Any, grad: Any, velocity: Any, use_nesterov: bool, **options: Any) -> Any:
    optimizer = resolve("mlx.optimizers.SGD")(nesterov=use_nesterov, **options)
    return _step(optimizer, param, grad, v=velocity)


def _adam(name: str, param: Any, grad: Any, *moments: Any, step: int, **options: Any) -> Any:
    if moments[2] is not None:
        raise Unsupported("MLX's Adam has no AMSGrad")
    if name == "Adam" and options.pop("weight_decay"):
        raise Unsupported("MLX's Adam has no weight decay")
    options["eps"] = options.pop("epsilon")
    optimizer = resolve(f"mlx.optimizers.{name}")(bias_correction=True, **options)
    return _step(optimizer, param, grad, step, m=moments[0], v=moments[1])


CALLS: Calls = {
    "adam": lambda *tensors, **options: _adam("Adam", *tensors, **options),
    "adamw": lambda *tensors, **options: _adam("AdamW", *tensors, **options),
    "momentum": _momentum,
    "sgd": _sgd,
}
