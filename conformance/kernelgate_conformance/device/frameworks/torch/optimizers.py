"""One step of each optimizer, on copies of the parameter and the state."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.tables import Calls


def _step(kind: Any, param: Any, grad: Any, state: dict[str, Any], **options: Any) -> list[Any]:
    param = param.clone()
    param.grad = grad
    options["lr"] = options.pop("learning_rate")
    kept = {name: each.clone() for name, each in state.items() if each is not None}
    names = list(kept)
    if "step" in options:
        kept["step"] = torch.tensor(options.pop("step") - 1.0, device="cpu")
    optimizer = kind([param], **options)
    optimizer.state[param] = kept
    optimizer.step()
    return [param, *(optimizer.state[param][name] for name in names)]


def _momentum(param: Any, grad: Any, velocity: Any, use_nesterov: bool, **options: Any) -> Any:
    state = {"momentum_buffer": velocity}
    return _step(torch.optim.SGD, param, grad, state, nesterov=use_nesterov, **options)


def _adam(kind: Any, param: Any, grad: Any, *moments: Any, epsilon: float, **options: Any) -> Any:
    state = dict(zip(("exp_avg", "exp_avg_sq", "max_exp_avg_sq"), moments))
    return _step(kind, param, grad, state, eps=epsilon, amsgrad=moments[2] is not None, **options)


def _rmsprop(param: Any, grad: Any, square: Any, velocity: Any, mean: Any, **options: Any) -> Any:
    state = {
        "square_avg": square,
        "momentum_buffer": velocity if options["momentum"] else None,
        "grad_avg": mean,
    }
    options.update(alpha=options.pop("rho"), eps=options.pop("epsilon"), centered=mean is not None)
    return _step(torch.optim.RMSprop, param, grad, state, step=1, **options)


CALLS: Calls = {
    "adadelta": lambda param, grad, square, steps, epsilon, **options: _step(
        torch.optim.Adadelta,
        param,
        grad,
        {"square_avg": square, "acc_delta": steps},
        step=1,
        eps=epsilon,
        **options,
    ),
    "adagrad": lambda param, grad, square, epsilon, **options: _step(
        torch.optim.Adagrad, param, grad, {"sum": square}, step=1, eps=epsilon, **options
    ),
    "adam": lambda *tensors, **options: _adam(torch.optim.Adam, *tensors, **options),
    "adamw": lambda *tensors, **options: _adam(torch.optim.AdamW, *tensors, **options),
    "momentum": _momentum,
    "sgd": lambda param, grad, **options: _step(torch.optim.SGD, param, grad, {}, **options),
    "rmsprop": _rmsprop,
}
CONVENTIONS = {"rmsprop": {"rate_after_momentum": True}}
