"""One step of each optimizer, on copies of the parameter and the state."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.tables import Calls


def _step(kind: Any, start: Any, grad: Any, state: dict[str, Any], **options: Any) -> list[Any]:
    """An optimizer makes its state in its first step, so we overwrite that and step again."""
    if kind is not paddle.optimizer.AdamW and not options.get("weight_decay"):
        options["weight_decay"] = None  # even a decay of 0 needs two more kernels
    param = paddle.base.framework.EagerParamBase.from_tensor(start.clone())
    optimizer = kind(parameters=[param], **options)
    param.grad = grad
    optimizer.step()
    kept = {name: optimizer.state_dict()[f"{param.name}_{name}_0"] for name in state}
    for name, tensor in kept.items():
        if paddle.is_tensor(state[name]):
            tensor.set_value(state[name].astype(tensor.dtype))
        else:
            tensor.set_value(paddle.to_tensor([state[name]], tensor.dtype, tensor.place))
    param.set_value(start)
    param.grad = grad
    optimizer.step()
    moments = [tensor for name, tensor in kept.items() if paddle.is_tensor(state[name])]
    return [param.detach(), *(each.astype(start.dtype) for each in moments)]


def _momentum(param: Any, grad: Any, velocity: Any, **options: Any) -> Any:
    return _step(paddle.optimizer.Momentum, param, grad, {"velocity": velocity}, **options)


def _adam(
    kind: Any, param: Any, grad: Any, *moments: Any, step: int, betas: Any, **options: Any
) -> Any:
    names = ("moment1", "moment2", "moment2_max")
    state = {name: each for name, each in zip(names, moments) if each is not None}
    state.update(beta1_pow_acc=betas[0] ** step, beta2_pow_acc=betas[1] ** step)
    options.update(beta1=betas[0], beta2=betas[1], amsgrad=moments[2] is not None)
    return _step(kind, param, grad, state, **options)


def _rmsprop(param: Any, grad: Any, square: Any, velocity: Any, mean: Any, **options: Any) -> Any:
    state = {
        "mean_square": square,
        "momentum": velocity if options["momentum"] else None,
        "mean_grad": mean,
    }
    state = {name: each for name, each in state.items() if each is not None}
    return _step(paddle.optimizer.RMSProp, param, grad, state, centered=mean is not None, **options)


CALLS: Calls = {
    "adadelta": lambda param, grad, square, steps, **options: _step(
        paddle.optimizer.Adadelta,
        param,
        grad,
        {"_avg_squared_grad": square, "_avg_squared_update": steps},
        **options,
    ),
    "adagrad": lambda param, grad, square, **options: _step(
        paddle.optimizer.Adagrad, param, grad, {"moment": square}, **options
    ),
    "adam": lambda *tensors, **options: _adam(paddle.optimizer.Adam, *tensors, **options),
    "adamw": lambda *tensors, **options: _adam(paddle.optimizer.AdamW, *tensors, **options),
    "momentum": _momentum,
    "sgd": lambda param, grad, **options: _step(paddle.optimizer.SGD, param, grad, {}, **options),
    "rmsprop": _rmsprop,
}
