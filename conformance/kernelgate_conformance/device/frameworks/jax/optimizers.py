"""One step of each optimizer that ships with JAX. Users add the weight decay themselves."""

from __future__ import annotations

from typing import Any

from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, resolve


def _step(
    name: str, settings: list[Any], state: list[Any], grad: Any, decay: float, step: int = 1
) -> Any:
    library: Any = resolve("jax.example_libraries.optimizers")
    update = getattr(library, name)(*settings)[1]
    packed = library.pack_optimizer_state(
        library.JoinPoint(state[0] if name == "sgd" else (*state,))
    )
    grad = grad + decay * state[0] if decay else grad
    return library.unpack_optimizer_state(update(step - 1, grad, packed)).subtree


def _sgd(param: Any, grad: Any, learning_rate: float, weight_decay: float) -> Any:
    return _step("sgd", [learning_rate], [param], grad, weight_decay)


def _momentum(param: Any, grad: Any, velocity: Any, use_nesterov: bool, **given: Any) -> Any:
    name = "nesterov" if use_nesterov else "momentum"
    settings = [given["learning_rate"], given["momentum"]]
    return _step(name, settings, [param, velocity], grad, given["weight_decay"])


def _adam(param: Any, grad: Any, first: Any, second: Any, largest: Any, **given: Any) -> Any:
    if largest is not None:
        raise Unsupported("JAX's Adam has no AMSGrad")
    settings = [given["learning_rate"], *given["betas"], given["epsilon"]]
    state = [param, first, second]
    return _step("adam", settings, state, grad, given["weight_decay"], given["step"])


CALLS: Calls = {"adam": _adam, "momentum": _momentum, "sgd": _sgd}
