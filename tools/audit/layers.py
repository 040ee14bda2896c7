"""Layers, losses and linear algebra as their definitions, on arrays of mpmath numbers."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from mpmath import mp

from tools.audit.arrays import along, each, log_softmax, mean, norm, places, softmax, variance
from tools.audit.elements import ELEMENTWISE, divide, largest, sigmoid

Ints = Sequence[int]


def on_images(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives `channels_last` to a definition for channels first."""

    @functools.wraps(function)
    def wrapped(x: Any, *args: Any, channels_last: bool, **attrs: Any) -> Any:
        found = function(np.moveaxis(x, -1, 1) if channels_last else x, *args, **attrs)
        return np.moveaxis(found, 1, -1) if channels_last else found

    return wrapped


def by_channel(vector: Any, x: Any, absent: int) -> Any:
    return absent if vector is None else vector.reshape(-1, *[1] * (x.ndim - 2))


def _standardised(x: Any, axes: Ints, epsilon: Any) -> Any:
    centre, spread = (along(lambda line, f=f: [f(line)], x, axes) for f in (mean, variance))
    return (x - centre) / each(mp.sqrt, spread + epsilon)


def _layer_norm(x: Any, weight: Any, bias: Any, shape: Ints, epsilon: Any) -> Any:
    scores = _standardised(x, range(-len(shape), 0), epsilon)
    return scores * (1 if weight is None else weight) + (0 if bias is None else bias)


def _rms_norm(x: Any, weight: Any, shape: Ints, epsilon: Any) -> Any:
    size = along(lambda line: [mp.sqrt(mean(line) + epsilon)], x * x, range(-len(shape), 0))
    return x / size * (1 if weight is None else weight)


def _group_norm(x: Any, weight: Any, bias: Any, epsilon: Any, groups: int = 0) -> Any:
    scores = _standardised(x.reshape(len(x), groups or x.shape[1], -1), [2], epsilon)
    return scores.reshape(x.shape) * by_channel(weight, x, 1) + by_channel(bias, x, 0)


def _batch_norm(
    x: Any, weight: Any, bias: Any, channels_last: bool, declared: Mapping[str, Any], **attrs: Any
) -> list[Any]:
    x = np.moveaxis(x, -1, 1) if channels_last else x
    centre, spread, kept = attrs["mean"], attrs["variance"], attrs["momentum"]
    axes, running = [0, *range(2, x.ndim)], []
    if attrs["training"]:
        centre, spread = (along(lambda v, f=f: [f(v)], x, axes, False) for f in (mean, variance))
    if kept is not None:
        count = mp.mpf(x.size // x.shape[1])
        correction = 1 if declared.get("biased_running_variance") else count / (count - 1)
        running.append(attrs["mean"] * kept + centre * (1 - kept))
        running.append(attrs["variance"] * kept + spread * correction * (1 - kept))
    deviation = each(mp.sqrt, by_channel(spread, x, 1) + attrs["epsilon"])
    found = (x - by_channel(centre, x, 0)) / deviation * by_channel(weight, x, 1)
    found = found + by_channel(bias, x, 0)
    return [np.moveaxis(found, 1, -1) if channels_last else found, *running]


def _normalize(x: Any, axis: int, p: Any, epsilon: Any) -> Any:
    return x / along(lambda line: [largest(norm(line, p), epsilon)], x, axis)


def _reduced(losses: Any, reduction: str, count: Any = None) -> Any:
    losses = np.asarray(losses, object)
    if reduction == "none":
        return losses
    counts = {"sum": 1, "mean": losses.size if count is None else count}
    return divide(mp.fsum(losses.flat), counts[reduction] if reduction in counts else len(losses))


def _smooth_l1(x: Any, label: Any, reduction: str, delta: Any, is_huber: bool) -> Any:
    def huber(gap: Any) -> Any:
        return gap**2 / 2 if abs(gap) < delta else delta * (abs(gap) - delta / 2)

    return _reduced(each(huber, x - label) / (1 if is_huber else delta), reduction)


def _binary_cross_entropy(x: Any, label: Any, weight: Any, pos_weight: Any, reduction: str) -> Any:
    def loss(logit: Any, y: Any, positive: Any) -> Any:
        return -positive * y * mp.log(sigmoid(logit)) - (1 - y) * mp.log(sigmoid(-logit))

    losses = each(loss, x, label, 1 if pos_weight is None else pos_weight)
    return _reduced(losses * (1 if weight is None else weight), reduction)


def _kl_div(x: Any, label: Any, log_target: bool, reduction: str) -> Any:
    mass = each(mp.exp, label) if log_target else label
    return _reduced(each(lambda q, p: p and p * (mp.log(p) - q), x, mass), reduction)


def _nll(x: Any, label: Any, weight: Any, ignore_index: int, reduction: str, axis: int = 1) -> Any:
    scores, losses, count = np.moveaxis(x, axis, -1), np.zeros(label.shape, object), 0
    for index, chosen in np.ndenumerate(label):
        if chosen != ignore_index:
            share = 1 if weight is None else weight[chosen]
            losses[index], count = -share * scores[index][chosen], count + share
    return _reduced(losses, reduction, count)


def _cross_entropy(x: Any, label: Any, axis: int, label_smoothing: Any = 0, **attrs: Any) -> Any:
    scores, classes = log_softmax(x, axis), x.shape[axis]
    if label.ndim < x.ndim:
        if not label_smoothing:
            return _nll(scores, label, axis=axis, **attrs)
        label = np.moveaxis(each(int, places(label)[..., None] == np.arange(classes)), -1, axis)
    mass = label * (1 - label_smoothing) + label_smoothing / classes
    return _reduced(-np.sum(mass * scores, axis), attrs["reduction"])


def _attend(query: Any, key: Any, value: Any, mask: Any, scale: Any) -> Any:
    return softmax(query @ np.swapaxes(key, -1, -2) * scale + mask, -1) @ value


def _attention(
    query: Any, key: Any, value: Any, mask: Any, declared: Mapping[str, Any], **attrs: Any
) -> Any:
    (_, queries, heads, size), keys = query.shape, key.shape[1]
    key, value = (np.repeat(x, heads // x.shape[2], 2) for x in (key, value))
    if attrs["causal"]:
        shift = keys - queries if declared.get("causal_from_last_key") else 0
        mask = np.tri(queries, keys, shift, bool).astype(object)
    bias = 0 if mask is None else each(lambda m: m if type(m) is not bool else mp.log(m), mask)
    operands = (np.swapaxes(x, 1, 2) for x in (query, key, value))
    return np.swapaxes(_attend(*operands, bias, attrs["scale"] or 1 / mp.sqrt(size)), 1, 2)


def _matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    x = np.swapaxes(x, -1, -2) if transpose_x else x
    return x @ (np.swapaxes(y, -1, -2) if transpose_y else y)


def _det(a: Any) -> Any:
    found = np.empty(a.shape[:-2], object)
    for index in np.ndindex(found.shape):
        found[index] = mp.det(mp.matrix(a[index].tolist()))
    return found


def _triangular_solve(a: Any, b: Any, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    a, found, n = np.swapaxes(a, -1, -2) if transpose else a, b.copy(), a.shape[-1]
    order = range(n)[:: -1 if upper != transpose else 1]
    for count, row in enumerate(order):
        for known in itertools.islice(order, count):
            found[..., row, :] -= a[..., row, known, None] * found[..., known, :]
        found[..., row, :] /= 1 if unitriangular else a[..., row, row, None]
    return found


def _adam(decoupled: bool) -> Callable[..., Any]:
    def step(param: Any, grad: Any, first: Any, second: Any, most: Any, **attrs: Any) -> list[Any]:
        (beta1, beta2), rate, decay = attrs["betas"], attrs["learning_rate"], attrs["weight_decay"]
        if decoupled:
            param = param * (1 - rate * decay)
        else:
            grad = grad + param * decay
        state = [first * beta1 + grad * (1 - beta1), second * beta2 + grad**2 * (1 - beta2)]
        state += [] if most is None else [each(largest, most, state[1])]
        root = each(mp.sqrt, state[-1] / (1 - beta2 ** attrs["step"]))
        change = state[0] / (1 - beta1 ** attrs["step"]) / (root + attrs["epsilon"])
        return [param - change * rate, *state]

    return step


def _dropout(x: Any, p: Any, training: bool, mode: str, draws: int, seed: int) -> list[Any]:
    """An element that is kept."""
    if mode == "upscale_in_train":
        return [x / (1 - p) if training and p < 1 else x] * draws
    return [x if training else x * (1 - p)] * draws


def _matmul_bias(x: Any, weight: Any, bias: Any, activation: str) -> Any:
    others = {"gelu": (False,), "leaky_relu": (0.25, {})}.get(activation, ())
    return each(lambda value: ELEMENTWISE[activation](value, *others), x @ weight + bias)


LAYERS: dict[str, Callable[..., Any]] = {
    "batch_norm": _batch_norm,
    "group_norm": on_images(_group_norm),
    "instance_norm": on_images(_group_norm),
    "layer_norm": _layer_norm,
    "normalize": _normalize,
    "rms_norm": _rms_norm,
    "binary_cross_entropy_with_logits": _binary_cross_entropy,
    "cross_entropy": _cross_entropy,
    "kl_div": _kl_div,
    "l1_loss": lambda x, label, reduction: _reduced(abs(x - label), reduction),
    "mse_loss": lambda x, label, reduction: _reduced((x - label) ** 2, reduction),
    "nll_loss": _nll,
    "smooth_l1_loss": _smooth_l1,
    "scaled_dot_product_attention": _attention,
    "addmm": lambda addend, x, y, beta, alpha: addend * beta + x @ y * alpha,
    "bmm": _matmul,
    "det": _det,
    "einsum": lambda operands, equation: np.einsum(equation, *operands),
    "kron": np.kron,
    "linear": lambda x, weight, bias: x @ weight + (0 if bias is None else bias),
    "matmul": _matmul,
    "outer": np.multiply.outer,
    "trace": np.trace,
    "triangular_solve": _triangular_solve,
    "adam": _adam(decoupled=False),
    "adamw": _adam(decoupled=True),
    "dropout": _dropout,
    "add_layer_norm": lambda x, residual, weight, bias, epsilon: [
        _layer_norm(x + residual, weight, bias, weight.shape, epsilon),
        x + residual,
    ],
    "add_rms_norm": lambda x, residual, weight, epsilon: [
        _rms_norm(x + residual, weight, weight.shape, epsilon),
        x + residual,
    ],
    "masked_attention": _attend,
    "matmul_bias_activation": _matmul_bias,
}
