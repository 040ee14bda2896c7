"""One step of an optimizer from a given state. Each gives the parameter, then the new state.

A bound counts the roundings on the way to each term, at eps / 2 apiece, and one more for each
hyperparameter. They are roundings to the parameter's dtype, since a step is often several kernels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs import shapes
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import Grid
from kernelgate_conformance.ops._by_signature import by_signature
from kernelgate_conformance.ops._elementwise import ONE_OPERAND
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.spec import Context, Op

FAMILY = "optimizer steps"

# CUDA's powf; a running product that is kept in the state is finer than that for one step.
_POW_ULPS = 4
_SHAPES = {name: shapes.SINGLE[name] for name in ("0d", "one", "odd", "matrix", "blocks", "long")}


def _single(value: float) -> float:
    """Some frameworks keep hyperparameters in float32, so we give ones that it holds."""
    return float(np.float32(value))


def _within(exact: Any, error: Any, case: Context, magnitude: Any = None) -> Near:
    """`error` is in units of eps. Each of a few products may also underflow."""
    underflow = 4 * case.dtype.smallest_normal * case.dtype.eps
    return Near(exact, stored=error, magnitude=magnitude, absolute=underflow, signed_zero=False)


def _decayed(param: Any, grad: Any, weight_decay: float) -> tuple[Any, Any]:
    """The gradient with its L2 term, and its error."""
    if not weight_decay:
        return grad, np.zeros(grad.shape)
    return grad + weight_decay * param, np.abs(grad) / 2 + 1.5 * np.abs(weight_decay * param)


def _sgd(param: Any, grad: Any, learning_rate: float, weight_decay: float, case: Context) -> Near:
    grad, error = _decayed(param, grad, weight_decay)
    # Decay may instead scale the parameter first, which rounds that too.
    error = learning_rate * (error + np.abs(grad)) + np.abs(param) * bool(weight_decay)
    return _within(param - learning_rate * grad, error, case)


def _momentum(
    param: Any,
    grad: Any,
    velocity: Any,
    *,
    learning_rate: float,
    weight_decay: float,
    momentum: float,
    use_nesterov: bool,
    case: Context,
) -> tuple[Near, Near]:
    grad, grad_error = _decayed(param, grad, weight_decay)
    speed = momentum * velocity + grad
    speed_error = grad_error + np.abs(momentum * velocity) + np.abs(speed) / 2
    step, error = speed, speed_error
    if use_nesterov:
        step = grad + momentum * speed
        error = grad_error + momentum * (speed_error + np.abs(speed)) + np.abs(step) / 2
    moved = _within(param - learning_rate * step, learning_rate * (error + np.abs(step)), case)
    return moved, _within(speed, speed_error, case)


def _adam(decoupled: bool) -> Callable[..., Any]:
    def reference(
        param: Any,
        grad: Any,
        moment1: Any,
        moment2: Any,
        moment2_max: Any,
        *,
        step: int,
        learning_rate: float,
        weight_decay: float,
        betas: tuple[float, float],
        epsilon: float,
        case: Context,
    ) -> list[Near]:
        grad, grad_error = _decayed(param, grad, 0 if decoupled else weight_decay)
        beta1, beta2 = (case.dtype.wide.type(each) for each in betas)
        first = beta1 * moment1 + (1 - beta1) * grad
        second = beta2 * moment2 + (1 - beta2) * grad * grad
        # These also cover the form m + (1 - beta) (g - m).
        first_error = (1 - beta1) * (grad_error + 2 * np.abs(grad)) + 2 * np.abs(moment1)
        square_error = grad_error * (2 * np.abs(grad) + case.dtype.eps * grad_error)
        second_error = (1 - beta2) * square_error + 2 * second
        state = [_within(first, first_error, case), _within(second, second_error, case)]
        if moment2_max is not None:
            second = np.maximum(second, moment2_max)
            state.append(_within(second, second_error, case))

        power1, power2 = beta1**step, beta2**step
        root = np.sqrt(second / (1 - power2))
        rate = learning_rate / (1 - power1) / (root + epsilon)
        change = rate * first
        lowest = np.sqrt(np.maximum(second - case.dtype.eps * second_error, 0) / (1 - power2))
        root_error = (root - lowest) / (lowest + epsilon) / case.dtype.eps
        # Two corrections, two roots, epsilon, the rate, a sum and five products or quotients.
        error = rate * first_error + np.abs(change) * (root_error + 6)
        if decoupled and weight_decay:
            error = error + 1.5 * np.abs(param)
            param = param * (1 - case.dtype.wide.type(learning_rate) * weight_decay)
        # 1 - beta^step cancels, which magnifies the power's error.
        cancelled = power1 / (1 - power1) + power2 / (1 - power2) / 2 if step > 1 else 0
        return [_within(param - change, error, case, _POW_ULPS * cancelled * change), *state]

    return reference


def _with_decay(grad: Any, param: Any, weight_decay: float) -> Any:
    return grad + weight_decay * param if weight_decay else grad


def _rmsprop(
    param: Any,
    grad: Any,
    square: Any,
    velocity: Any,
    mean: Any,
    *,
    learning_rate: float,
    weight_decay: float,
    rho: float,
    epsilon: float,
    momentum: float,
    case: Context,
) -> list[Any]:
    """With a `mean` of the gradients, it is centred."""
    grad = _with_decay(grad, param, weight_decay)
    square = rho * square + (1 - rho) * grad * grad
    spread, state = square, []
    if mean is not None:
        # A kernel may take a weighted sum, or a step towards the gradient.
        ways = rho * mean + (1 - rho) * grad, mean + (1 - rho) * (grad - mean)
        state = [np.maximum(*ways)]
        spread = square - state[0] * state[0]
    if case.conventions.get("rate_after_momentum"):  # and epsilon outside the root
        velocity = momentum * velocity + grad / (np.sqrt(spread) + epsilon)
        return [param - learning_rate * velocity, square, *[velocity] * bool(momentum), *state]
    velocity = momentum * velocity + learning_rate * grad / np.sqrt(spread + epsilon)
    return [param - velocity, square, *[velocity] * bool(momentum), *state]


def _adagrad(
    param: Any,
    grad: Any,
    square: Any,
    *,
    learning_rate: float,
    weight_decay: float,
    epsilon: float,
    case: Context,
) -> list[Any]:
    grad = _with_decay(grad, param, weight_decay)
    square = square + grad * grad
    return [param - learning_rate * grad / (np.sqrt(square) + epsilon), square]


def _adadelta(
    param: Any,
    grad: Any,
    square: Any,
    steps: Any,
    *,
    learning_rate: float,
    weight_decay: float,
    rho: float,
    epsilon: float,
    case: Context,
) -> list[Any]:
    grad = _with_decay(grad, param, weight_decay)
    square = rho * square + (1 - rho) * grad * grad
    step = np.sqrt(steps + epsilon) / np.sqrt(square + epsilon) * grad
    return [param - learning_rate * step, square, rho * steps + (1 - rho) * step * step]


def _gradient(d: Draw) -> Any:
    if d["values"] == "zeros":
        return d.tensor(d["shape"])
    return d.wrap(d.values(d["shape"]) / (1024 if d["values"] == "near-zero" else 1), expand=True)


def _step(d: Draw) -> Call:
    """Parameters as small as the step keep its errors from being rounded away."""
    size, rate = d["shape"], _single(d["learning_rate"])
    param = d.values(size, "ordinary") * (rate if d["parameter"] == "small" else 1)
    inputs = {"param": d.wrap(param, layout="contiguous"), "grad": _gradient(d)}
    attrs = {"learning_rate": rate, "weight_decay": _single(d["weight_decay"])}
    if "momentum" in d.row:
        inputs["velocity"] = d.tensor(size, "ordinary", layout="contiguous")
        attrs |= {"momentum": _single(d["momentum"]), **d.pick(*{"use_nesterov"} & d.row.keys())}
    return Call(inputs, attrs)


def _adam_step(d: Draw) -> Call:
    call, started = _step(d), d["step"] > 1

    def state(values: str) -> Any:
        return d.wrap(d.values(d["shape"], values) * started, layout="contiguous")

    call.inputs |= {"moment1": state("ordinary"), "moment2": state("positive")}
    call.inputs["moment2_max"] = state("positive") if d["amsgrad"] else None
    call.attrs |= {"step": d["step"], "epsilon": _single(d["epsilon"])}
    call.attrs["betas"] = tuple(map(_single, d["betas"]))
    return call


def _rmsprop_step(d: Draw) -> Call:
    size, call = d["shape"], _step(d)
    velocity = call.inputs.pop("velocity")
    # The mean square stays above the square of the mean.
    square, mean = 1 + d.values(size, "positive"), d.rng.uniform(-0.5, 0.5, size)
    call.inputs |= {"square": d.wrap(square, layout="contiguous"), "velocity": velocity}
    call.inputs["mean"] = d.wrap(mean, layout="contiguous") if d["centered"] else None
    call.attrs |= {"rho": d["rho"], "epsilon": _single(d["epsilon"])}
    return call


def _adaptive(name: str, formula: Any, *states: str, **attributes: Any) -> Op:
    """Its state is sums of squares."""

    def build(d: Draw) -> Call:
        call = _step(d)
        call.inputs |= {x: d.tensor(d["shape"], "positive", layout="contiguous") for x in states}
        call.attrs |= {key: _single(d[key]) for key in attributes}
        return call

    axes = {**_AXES, "values": _AXES["values"][:4], **attributes}
    del axes["shape"]
    return by_signature(name, stepwise(formula), FLOATS, build, ONE_OPERAND, **axes)


def _mismatched(grid: Grid) -> dict[str, Any]:
    def build(d: Draw) -> Call:
        row = {axis: next(iter(levels.values())) for axis, levels in grid.axes.items()}
        call = grid.build(Draw(d.dtype.name, {**row, "shape": (3, 4)}, d.seed))
        call.inputs["grad"] = d.tensor((3, 5))
        return call

    return {"mismatched-shapes": build}


_AXES: dict[str, Any] = {
    "values": ("ordinary", "near-zero", "zeros", "positive", "nan"),
    "shape": _SHAPES,
    "layout": ("contiguous", "transposed", "sliced", "expanded"),
    "parameter": ["small", "ordinary"],
    "learning_rate": [0.001, 0.5],
    "weight_decay": [0, 0.1],
}
_SGD = Grid(_step, **_AXES)
_MOMENTUM = _SGD.but(momentum=[0.9, 0.5], use_nesterov=[False, True])
_ADAM = Grid(
    _adam_step,
    # From a zero state, float16 can hold neither the squared gradient nor the usual epsilon.
    where=lambda row: row["dtype"] != "float16" or row["step"] > 1,
    **_AXES,
    step=[1, 2, 10, 70_000],
    betas=[(0.9, 0.999), (0.5, 0.75)],
    epsilon=[1e-8, 0.1],
    amsgrad=[False, True],
)

_RMSPROP = Grid(
    _rmsprop_step,
    **_AXES,
    momentum=[0.5, 0.0],
    rho=[0.875, 0.5],
    epsilon=[1e-6, 0.1],
    centered=[False, True],
).but(values=_AXES["values"][:4], shape=dict([*_SHAPES.items()][:5]))

OPS = [
    _adaptive("adadelta", _adadelta, "square", "steps", rho=[0.875, 0.5], epsilon=[1e-6, 0.1]),
    _adaptive("adagrad", _adagrad, "square", epsilon=[1e-6, 0.1]),
    Op(
        "rmsprop",
        stepwise(_rmsprop),
        FLOATS,
        [_RMSPROP],
        refusals=_mismatched(_RMSPROP),
        judges_given_calls=False,
    ),
    Op("adam", _adam(decoupled=False), FLOATS, [_ADAM], refusals=_mismatched(_ADAM)),
    Op("adamw", _adam(decoupled=True), FLOATS, [_ADAM], refusals=_mismatched(_ADAM)),
    Op("momentum", _momentum, FLOATS, [_MOMENTUM], refusals=_mismatched(_MOMENTUM)),
    Op("sgd", _sgd, FLOATS, [_SGD], refusals=_mismatched(_SGD)),
]

_WEIGHTS = ONE_OPERAND.but(models={"weights": {"rows": 1025, "columns": 4096}})
SIGNATURES = {
    "adam": ONE_OPERAND,
    "adamw": _WEIGHTS,
    "momentum": ONE_OPERAND,
    "rmsprop": ONE_OPERAND,
    "sgd": _WEIGHTS,
}
