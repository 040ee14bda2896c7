"""Loss functions."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.bounded import size
from kernelgate_conformance.autodiff.definitions import allowing
from kernelgate_conformance.autodiff.traced import plain
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._elementwise import ONE_OPERAND
from kernelgate_conformance.ops._layers import BOTH, WHOLE_IMAGES, in_float32, invalid, once
from kernelgate_conformance.spec import Context, Op

FAMILY = "loss"

_REDUCTIONS = ("mean", "sum", "none")
_SHAPES = {"0d": (), "empty": (0, 3), "odd": (1031,), "matrix": (17, 33), "blocks": (2, 4, 8, 16)}
_DIFFERENCES = ("ordinary", "near-zero", "offset", "ties", "nan", "inf")
_LOGITS = ("ordinary", "large", "offset", "near-zero", "constant", "nan")
#: The classes lie along axis 1.
_CLASSIFIED = {
    "empty-batch": (0, 5),
    "one-class": (4, 1),
    "rows": (19, 7),
    "square": (8, 8),
    "image": (2, 5, 3, 5),
    "vocabulary": (3, 4099),
}
_LARGE_CLASSIFIED = {"long": (2, 70_001), "many": (65_539, 2)}
#: The ignore_index, and the share of labels that have it.
_IGNORED = {"unused": (-100, 0), "negative": (-100, 0.4), "class-0": (0, 0.4), "255": (255, 0.4)}


def _reduced(
    case: Context, losses: Any, error: Any, stored: Any, reduction: str, divisor: Any = None
) -> Near:
    """`error` and `stored` are the terms of each loss. It may itself be stored, then summed."""
    stored = stored + 2 * case.dtype.smallest_normal
    if reduction == "none":
        return Near(losses, magnitude=error, stored=stored)
    if reduction == "sum" or divisor is None:
        divisor = 1 if reduction == "sum" else losses.size
    size, growth = np.sum(np.abs(losses)), case.growth(losses.size + 1)
    magnitude = (np.sum(error + np.zeros(losses.shape)) + 2 * growth * size) / divisor
    # The sum and the divisor may be stored too.
    stored = (np.sum(stored + np.zeros(losses.shape)) + 1.5 * size) / divisor
    return Near(np.sum(losses) / divisor, magnitude=magnitude, stored=stored)


def _paired(*names: str) -> Build:
    def build(d: Draw) -> Call:
        inputs = {"input": d.tensor(d["shape"]), "label": d.tensor(d["shape"])}
        return Call(inputs, d.pick("reduction", *names))

    return build


def _l1(x: Any, label: Any, reduction: str, case: Context) -> Near:
    return _reduced(case, np.abs(x - label), 0, 0, reduction)


def _mse(x: Any, label: Any, reduction: str, case: Context) -> Near:
    losses = (x - label) * (x - label)
    return _reduced(case, losses, 0, losses, reduction)


def _smooth_l1(
    x: Any, label: Any, reduction: str, delta: float, is_huber: bool, case: Context
) -> Near:
    gap = np.abs(x - label)
    losses = np.where(gap < delta, gap * gap / 2, delta * (gap - delta / 2))
    losses = losses if is_huber else losses / delta
    return _reduced(case, losses, 0, 2 * losses, reduction)


def _binary_call(d: Draw) -> Call:
    shape = d["shape"]
    label = d.rng.random(shape) if d["labels"] == "soft" else d.rng.integers(0, 2, shape)
    weights = {
        name: d.tensor(shape[-1:], "positive") if d[name] else None
        for name in ("weight", "pos_weight")
    }
    inputs = {"logit": d.tensor(shape)}
    return Call(inputs, {"label": d.wrap(label), **weights, **d.pick("reduction")})


def _binary_cross_entropy(
    x: Any, label: Any, weight: Any, pos_weight: Any, reduction: str, case: Context
) -> Near:
    scale, positive = 1 if weight is None else weight, 1 if pos_weight is None else pos_weight
    losses = positive * label * np.logaddexp(0, -x) + (1 - label) * np.logaddexp(0, x)
    # The usual form, (1 - y) x + (1 + (p - 1) y) softplus(-x), cancels where x is negative.
    size = scale * (1 + positive) * (np.abs(x) + 1)
    return _reduced(case, scale * losses, 4 * size, 2 * size, reduction)


def _chances_call(d: Draw) -> Call:
    shape = d["shape"]
    x = np.clip(d.rng.random(shape), 2.0**-7, 1 - 2.0**-7)
    if d["values"] == "certain":
        x = d.rng.choice([0, 1, 0.5, 2.0**-14], shape)
    label = d.rng.random(shape) if d["labels"] == "soft" else d.rng.integers(0, 2, shape)
    weight = d.tensor(shape, "positive") if d["weight"] else None
    return Call(
        {"input": d.wrap(x)}, {"label": d.wrap(label), "weight": weight, **d.pick("reduction")}
    )


def _of_chances(x: Any, label: Any, weight: Any, reduction: str, case: Context) -> Near:
    """Each logarithm is at least -100, so that a certain mistake has a finite loss."""
    hit, miss = (np.maximum(np.log(each), -100) for each in (x, 1 - x))
    scale = 1 if weight is None else weight
    losses = -scale * (label * hit + (1 - label) * miss)
    # 1 - x and 1 - label may be rounded before they are used.
    size = np.abs(losses) + scale * (1 + np.abs(miss))
    return _reduced(case, losses, 4 * size, 2 * size, reduction)


def _smooth_call(d: Draw) -> Call:
    shape = d["shape"]
    prior = d.wrap(_distribution(d, (1, shape[-1]), False)) if d["prior"] else None
    label = d.wrap(_distribution(d, shape, sparse=True))
    return Call({"label": label}, {"prior_dist": prior, **d.pick("epsilon")})


def _label_smooth(label: Any, prior_dist: Any, epsilon: float, case: Context) -> Near:
    uniform = np.ones((), label.dtype) / max(label.shape[-1], 1)
    exact = (1 - epsilon) * label + epsilon * (uniform if prior_dist is None else prior_dist[0])
    return Near(exact, stored=1.5 * exact + case.dtype.smallest_normal, signed_zero=False)


def _log_softmax(x: Any, axis: int, case: Context) -> tuple[Any, Any]:
    """With its error, which allows both x - logsumexp(x) and subtracting the maximum first."""
    top = np.max(x, axis, keepdims=True)
    total = np.log(np.sum(np.exp(x - top), axis, keepdims=True))
    exact = x - top - total
    return exact, case.growth(x.shape[axis]) + 4 + np.abs(top) + 2 * total + np.abs(exact)


def _distribution(d: Draw, shape: tuple[int, ...], sparse: bool) -> Any:
    mass = (d.rng.random(shape) + 0.01) * (d.rng.random(shape) < (0.6 if sparse else 1))
    return mass / np.maximum(np.sum(mass, -1, keepdims=True), 0.01) if shape else mass


def _kl_call(d: Draw) -> Call:
    shape = d["shape"]
    label = _distribution(d, shape, sparse=d["target"] == "with-zeros")
    label = np.log(label) if d["target"] == "logarithms" else label
    inputs = {"input": d.wrap(-np.abs(d.values(shape)), expand=True)}
    attrs = {"label": d.wrap(label), "log_target": d["target"] == "logarithms"}
    return Call(inputs, attrs | d.pick("reduction"))


def _kl_div(x: Any, label: Any, log_target: bool, reduction: str, case: Context) -> Near:
    mass = np.exp(label) if log_target else label
    logarithm = label if log_target else np.log(np.where(label > 0, label, 1))
    size = (mass + case.dtype.smallest_normal) * (np.abs(logarithm) + np.abs(x))
    divisor = len(x) if reduction == "batchmean" else None
    return _reduced(case, mass * (logarithm - x), 4 * size, 1.5 * size, reduction, divisor)


def _logits(d: Draw) -> tuple[Any, int]:
    """A tensor of scores, and the axis of its classes."""
    batch, classes, *rest = d["shape"]
    axis = d.row.get("axis", 1)
    return d.tensor((batch, classes, *rest) if axis == 1 else (batch, *rest, classes)), axis


def _labelled_call(d: Draw) -> Call:
    (batch, classes, *rest), (ignore_index, share) = d["shape"], d["ignore"]
    x, axis = _logits(d)
    label = d.rng.integers(0, classes, (batch, *rest))
    label.flat[:1] = classes - 1
    label.flat[1:] = np.where(d.rng.random(label.size) < share, ignore_index, label.flat)[1:]
    if d["values"] == "masked":  # of the classes that are not the label
        chosen = np.expand_dims(label % classes, axis)
        np.put_along_axis(x.data, chosen, 0.5, axis)
    attrs = {
        "weight": d.tensor((classes,), "positive") if d["weight"] else None,
        "ignore_index": ignore_index,
        **d.pick("reduction", *{"axis"} & d.row.keys()),
    }
    return Call({"input": x, "label": d.wrap(label, "int64")}, attrs)


def _picked(
    scores: Any,
    error: Any,
    label: Any,
    weight: Any,
    ignore_index: int,
    reduction: str,
    axis: int,
    case: Context,
) -> Near:
    counted = label != ignore_index
    safe = np.where(counted, label, 0)
    scale = counted * (np.ones((), scores.dtype) if weight is None else weight[safe])
    loss, error = (
        np.take_along_axis(each, np.expand_dims(safe, axis), axis).reshape(label.shape)
        for each in (-scores, error)
    )
    losses = np.where(counted, scale * loss, 0)
    error = np.where(counted, scale * error, 0)
    near = _reduced(case, losses, error, np.abs(losses), reduction, np.sum(scale))
    if reduction == "mean" and not counted.any():
        near.also = [0]  # 0 / 0, on which frameworks differ
    return near


def _nll(x: Any, label: Any, weight: Any, ignore_index: int, reduction: str, case: Context) -> Near:
    return _picked(x, np.zeros(x.shape), label, weight, ignore_index, reduction, 1, case)


def _soft_call(d: Draw) -> Call:
    x, axis = _logits(d)
    batch, classes, *rest = d["shape"]
    if d["labels"] == "smoothed":
        label = d.wrap(d.rng.integers(0, classes, (batch, *rest)), "int64")
    else:
        # Sixteenths add up to exactly 1 in every dtype, as some kernels assume.
        shares = d.rng.multinomial(16, np.full(classes, 1 / classes), (batch, *rest)) / 16
        label = d.wrap(np.moveaxis(shares, -1, axis))
    smoothing = 0.0 if d["labels"] == "soft" else 0.125
    attrs = {"weight": None, "ignore_index": -100, "label_smoothing": smoothing}
    return Call({"input": x}, {"label": label, **attrs, **d.pick("reduction", "axis")})


def _cross_entropy(
    x: Any,
    label: Any,
    weight: Any,
    ignore_index: int,
    reduction: str,
    axis: int,
    case: Context,
    label_smoothing: float = 0.0,
) -> Near:
    scores, error = _log_softmax(x, axis, case)
    if label.ndim < x.ndim and not label_smoothing:
        return _picked(scores, error, label, weight, ignore_index, reduction, axis, case)
    classes = x.shape[axis]
    if label.ndim < x.ndim:
        label = np.moveaxis(label[..., None] == np.arange(classes), -1, axis).astype(x.dtype)
    mass = label * (1 - label_smoothing) + np.ones((), x.dtype) * label_smoothing / classes
    losses = -np.sum(mass * scores, axis)
    error = np.sum(mass * error, axis) + case.growth(classes) * np.abs(losses)
    underflow = case.dtype.smallest_normal * np.sum(np.abs(scores) + 1, axis)
    return _reduced(case, losses, error, 3 * np.abs(losses) + underflow, reduction)


def _bad_labels(**more: Any) -> dict[str, Build]:
    attrs = {"weight": None, "ignore_index": -100, "reduction": "mean", **more}

    def call(labels: list[int], weights: int = 0) -> Build:
        return lambda d: Call(
            {"input": d.tensor((3, 5)), "label": d.wrap(labels, "int64")},
            attrs | {"weight": d.tensor((weights,), "positive") if weights else None},
        )

    return {
        "label-too-large": call([0, 5, 1]),
        "label-negative": call([0, -1, 1]),
        "mismatched-batch": call([0, 1]),
        "mismatched-weight": call([0, 1, 2], weights=4),
    }


def _traced_cross_entropy(x: Any, *rest: Any, case: Context, **attrs: Any) -> Near:
    """A probability is recovered from its rounded logarithm."""
    if x.size:
        scores = plain(x)
        depth = np.nan_to_num(size(scores - np.max(scores, attrs["axis"], keepdims=True)), posinf=0)
        x = allowing(x, lambda g: case.dtype.eps * depth * size(g.value))
    return _cross_entropy(x, *rest, **{**attrs, "case": case})


def _op(
    name: str,
    reference: Callable[..., Any],
    build: Build,
    refusals: Mapping[str, Build],
    *more: Grid,
    large: Mapping[str, Any] | None = None,
    **axes: Levels,
) -> Op:
    every: dict[str, Any] = {"shape": _SHAPES, "reduction": _REDUCTIONS, **axes}
    grid = Grid(build, where=_has_batch, **every, layout=LAYOUTS, call=("plain", "after"))
    long = once(grid).but(shape=large or {"long": (70_001,)})
    return Op(name, reference, FLOATS, [grid, in_float32(grid), long, *more], refusals=refusals)


def _has_batch(row: dict[str, Any]) -> bool:
    return row["reduction"] != "batchmean" or math.prod(row["shape"]) > 1


_MISMATCHED = {"mismatched-shapes": invalid((2, 3), (2, 4), reduction="mean")}
_SOFT = Grid(
    _soft_call,
    values=("ordinary", "large", "offset"),
    shape={name: _CLASSIFIED[name] for name in ("rows", "image", "vocabulary")},
    labels=("soft", "smoothed", "soft-smoothed"),
    reduction=_REDUCTIONS,
    axis=(1, -1),
)

OPS = [
    _op(
        "binary_cross_entropy",
        _of_chances,
        _chances_call,
        {},
        values=("ordinary", "certain"),
        labels=("hard", "soft"),
        weight=BOTH,
    ).with_gradient(axes={"values": ["ordinary"]}),
    Op(
        "label_smooth",
        _label_smooth,
        FLOATS,
        [
            Grid(
                _smooth_call,
                shape={x: _CLASSIFIED[x] for x in ("rows", "square", "image", "vocabulary")},
                layout=LAYOUTS,
                prior=BOTH,
                epsilon=(0.125, 0.0, 1.0),
            )
        ],
    ),
    _op(
        "binary_cross_entropy_with_logits",
        _binary_cross_entropy,
        _binary_call,
        {
            "mismatched-shapes": lambda d: Call(
                {"logit": d.tensor((2, 3))},
                {"label": d.tensor((2, 4)), "weight": None, "pos_weight": None, "reduction": "sum"},
            )
        },
        values=_LOGITS,
        labels=("hard", "soft"),
        weight=BOTH,
        pos_weight=BOTH,
    ),
    _op(
        "cross_entropy",
        _cross_entropy,
        _labelled_call,
        _bad_labels(axis=-1),
        _SOFT,
        large=_LARGE_CLASSIFIED,
        values=(*_LOGITS, "masked"),
        shape=_CLASSIFIED,
        ignore=_IGNORED,
        weight=BOTH,
        axis=(1, -1),
    ).with_gradient(definition=_traced_cross_entropy),
    _op(
        "kl_div",
        _kl_div,
        _kl_call,
        {},
        values=("ordinary", "large", "near-zero"),
        target=("probabilities", "with-zeros", "logarithms"),
        reduction=(*_REDUCTIONS, "batchmean"),
    ),
    _op("l1_loss", _l1, _paired(), _MISMATCHED, values=_DIFFERENCES),
    _op("mse_loss", _mse, _paired(), _MISMATCHED, values=_DIFFERENCES),
    _op(
        "nll_loss",
        _nll,
        _labelled_call,
        _bad_labels(),
        large=_LARGE_CLASSIFIED,
        values=("negative", "ordinary", "integers", "masked"),
        shape=_CLASSIFIED,
        ignore=_IGNORED,
        weight=BOTH,
    ),
    _op(
        "smooth_l1_loss",
        _smooth_l1,
        _paired("delta", "is_huber"),
        {"mismatched-shapes": invalid((2, 3), (2, 4), reduction="sum", delta=1.0, is_huber=True)},
        values=_DIFFERENCES,
        delta=(1.0, 0.5, 2.5),
        is_huber=BOTH,
    ),
]

# A reduced loss depends on every row.
_PAIRED = ONE_OPERAND.but(large={"reduction": "none"})
_CLASSES = Signature(
    scores=lambda rows=5, classes=7: (rows, classes),
    image=lambda height=3, width=5: (2, 4, height, width),
    large={"reduction": "none"},
    lacks={"empty-classes": "A label names a class.", **WHOLE_IMAGES},
    models={"logits": {"rows": 111, "classes": 50_257}},
)
SIGNATURES = {
    **dict.fromkeys(("binary_cross_entropy_with_logits", "kl_div", "l1_loss"), _PAIRED),
    **dict.fromkeys(("binary_cross_entropy", "mse_loss", "smooth_l1_loss"), _PAIRED),
    "label_smooth": Signature(matrix=ONE_OPERAND.first),
    **dict.fromkeys(("cross_entropy", "nll_loss"), _CLASSES),
}
