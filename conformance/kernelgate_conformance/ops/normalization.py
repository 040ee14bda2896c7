"""Layers that centre and scale their input."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.definitions import stored
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import (
    BOTH,
    WHOLE_IMAGES,
    channels,
    from_first,
    in_float32,
    invalid,
    once,
    operand,
    parameter,
    to_first,
)
from kernelgate_conformance.ops._reducing import along
from kernelgate_conformance.spec import Context, Op

FAMILY = "neural network"

_VALUES = ("ordinary", "offset", "hundreds", "thousandths", "constant", "zeros", "nan")
_EPSILONS = (1e-5, 2.0**-10)
_AFFINE = ("both", "none", "weight", "bias")

#: The shape, and how many of its last axes are normalised.
_ROWS = {
    "empty-batch": ((0, 5), 1),
    "one": ((5, 1), 1),
    "short": ((7, 3), 1),
    "odd": ((2, 3, 67), 1),
    "blocks": ((4, 128), 1),
    "two-axes": ((3, 5, 7), 2),
    "row": ((2, 4099), 1),
}
_IMAGES = {
    "empty-batch": (0, 6, 3, 3),
    "short": (2, 6, 3),
    "odd": (3, 6, 5, 7),
    "blocks": (2, 24, 4, 4),
    "volume": (2, 6, 2, 3, 5),
    "plane": (1, 6, 33, 35),
}
_LONG_ROWS = {"long": ((1, 70_001), 1), "many": ((32_771, 3), 1)}
_LONG_IMAGE = {"long": (1, 1, 259, 257)}


def _mean(x: Any, axes: Sequence[int]) -> Any:
    count: int = math.prod(x.shape[axis] for axis in axes)
    return np.sum(x, tuple(axes), keepdims=True) / count


def _standardised(x: Any, axes: Sequence[int], epsilon: float, case: Context) -> tuple[Any, Any]:
    """The standard scores, and their error in units of the accumulator's epsilon.

    The mean is off by g(n) mean|x|, and Welford's deviation by as much. E[x^2] - E[x]^2 is off
    by the square of mean|x| / deviation instead, and so fails under a large offset.
    """
    centred = x - stored(_mean(x, axes))
    deviation = stored(np.sqrt(_mean(centred * centred, axes) + epsilon))
    scores, count = centred / deviation, math.prod(x.shape[axis] for axis in axes)
    drift = case.growth(count) * _mean(np.abs(x), axes) / deviation
    return scores, drift + np.abs(scores) * (drift + case.growth(count) + 2) + np.abs(x) / deviation


def _affine(scores: Any, error: Any, weight: Any, bias: Any, case: Context) -> Near:
    """The scores, and their product with the weight, may each be stored before the next step."""
    steps = (weight is not None) + (bias is not None)
    scale, shift = 1 if weight is None else weight, 0 if bias is None else bias
    scaled = scores if weight is None else stored(scores) * weight
    underflow = steps * case.dtype.smallest_normal * (1 + np.abs(scale))
    return Near(
        scaled + shift,
        magnitude=error * np.abs(scale) + 2 * np.abs(shift),
        stored=steps * np.abs(scaled) / 2 + underflow,
    )


def _parameters(d: Draw, shape: Sequence[int]) -> dict[str, Any]:
    return {
        name: parameter(d, shape) if d["affine"] in (name, "both") else None
        for name in ("weight", "bias")
    }


def _per_channel(x: Any, *vectors: Any) -> list[Any]:
    shape = (-1,) + (1,) * (x.ndim - 2)
    return [None if each is None else each.reshape(shape) for each in vectors]


def _rows_call(d: Draw) -> Call:
    shape, rank = d["shape"]
    inputs = {"x": operand(d, shape), **_parameters(d, shape[-rank:])}
    return Call(inputs, {"shape": list(shape[-rank:]), "epsilon": d["epsilon"]})


def _rms_call(d: Draw) -> Call:
    call = _rows_call(d)
    del call.inputs["bias"]
    return call


def layer_norm(
    x: Any, weight: Any, bias: Any, shape: Sequence[int], epsilon: float, case: Context
) -> Near:
    scores, error = _standardised(x, range(-len(shape), 0), epsilon, case)
    return _affine(scores, error, weight, bias, case)


def rms_norm(
    x: Any, weight: Any, shape: Sequence[int], epsilon: float, case: Context, bias: Any = None
) -> Near:
    scores = x / stored(np.sqrt(_mean(x * x, range(-len(shape), 0)) + epsilon))
    return _affine(scores, np.abs(scores) * (case.growth(math.prod(shape)) + 3), weight, bias, case)


def _image_call(*names: str) -> Build:
    def build(d: Draw) -> Call:
        x = operand(d, channels(d["shape"], d["channels_last"]))
        inputs = {"x": x, **_parameters(d, d["shape"][1:2])}
        return Call(inputs, d.pick("epsilon", "channels_last", *names))

    return build


def _group_norm(
    x: Any, weight: Any, bias: Any, epsilon: float, channels_last: bool, groups: int, case: Context
) -> Near:
    x = to_first(x, channels_last)
    grouped = x.reshape((len(x), groups, math.prod(x.shape[1:]) // groups))
    scores, error = (each.reshape(x.shape) for each in _standardised(grouped, [2], epsilon, case))
    weight, bias = _per_channel(x, weight, bias)
    return from_first(_affine(scores, error, weight, bias, case), channels_last)


def _instance_norm(
    x: Any, weight: Any, bias: Any, epsilon: float, channels_last: bool, case: Context
) -> Near:
    groups = x.shape[-1 if channels_last else 1]
    return _group_norm(x, weight, bias, epsilon, channels_last, groups, case)


def _batch_call(d: Draw) -> Call:
    call, count = _image_call("training")(d), d["shape"][1:2]
    call.attrs["mean"] = d.tensor(count, "offset" if d["values"] == "offset" else "ordinary")
    variance = d.values(count, "positive") * (2.0**-16 if d["values"] == "thousandths" else 1)
    call.attrs["variance"] = d.wrap(variance)
    call.attrs["momentum"] = d.row.get("momentum")
    return call


def _batch_norm(
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    epsilon: float,
    channels_last: bool,
    training: bool,
    momentum: float | None,
    case: Context,
) -> list[Near]:
    """With a `momentum`, the share of the old statistics to keep, the new ones are outputs too."""
    x = to_first(x, channels_last)
    axes = (0, *range(2, x.ndim))
    weight, bias, centre, spread = _per_channel(x, weight, bias, mean, variance)
    if training:
        scores, error = _standardised(x, axes, epsilon, case)
    else:
        deviation = stored(np.sqrt(spread + epsilon))
        # Kernels fold the statistics into one scale and one shift.
        scores, error = (x - centre) / deviation, 4 * (np.abs(x) + np.abs(centre)) / deviation
    answers = [from_first(_affine(scores, error, weight, bias, case), channels_last)]
    if momentum is not None:
        answers += _running_statistics(x, mean, variance, momentum, case)
    return answers


def _running_statistics(
    x: Any, mean: Any, variance: Any, momentum: float, case: Context
) -> list[Near]:
    axes, count = (0, *range(2, x.ndim)), x.size // x.shape[1]
    centre, drift = _mean(x, axes), case.growth(count) * _mean(np.abs(x), axes)
    spread = _mean((x - centre) ** 2, axes)
    if not case.conventions.get("biased_running_variance"):
        spread = spread * count / (count - 1)
    spread_error = 2 * drift * np.sqrt(spread) + case.growth(count) * spread

    def blended(old: Any, new: Any, error: Any) -> Near:
        kept, added = momentum * old, (1 - momentum) * new.reshape(-1)
        size = np.abs(kept) + np.abs(added)
        return Near(kept + added, magnitude=error.reshape(-1) + 2 * size, stored=size)

    return [blended(mean, centre, drift), blended(variance, spread, spread_error)]


def _normalize_call(d: Draw) -> Call:
    shape, axis = d["shape"]
    return Call({"x": operand(d, shape)}, {"axis": axis, **d.pick("p", "epsilon")})


def _normalize(x: Any, axis: int, p: float, epsilon: float, case: Context) -> Near:
    if p == math.inf:
        norm = np.max(np.abs(x), axis, keepdims=True)
    else:
        norm = np.sum(np.abs(x) ** p, axis, keepdims=True) ** (np.ones((), x.dtype) / p)
    exact = x / np.maximum(norm, epsilon)
    # The root's exponent 1/p is rounded, which costs |log norm|. The norm is stored.
    roundings = case.growth(x.shape[axis]) + 4 + np.abs(np.log(np.maximum(norm, epsilon)))
    size = np.abs(exact)
    return Near(exact, magnitude=roundings * size, stored=size / 2, free=norm > case.dtype.max)


def _op(
    name: str,
    reference: Callable[..., Any],
    build: Build,
    large: Mapping[str, Any],
    refusals: Mapping[str, Build],
    **axes: Levels,
) -> Op:
    every: dict[str, Any] = {"values": _VALUES, "epsilon": _EPSILONS, **axes}
    grid = Grid(build, **every, layout=LAYOUTS, call=("plain", "after"))
    long = once(grid).but(shape=large, values=["positive"])
    plain = in_float32(grid, "offset", "thousandths")
    tiny = once(grid).but(values=["minute"], shape=dict([*grid.axes["shape"].items()][2:3]))
    tiny.dtypes = FLOATS[1:]
    op = Op(name, reference, FLOATS, [grid, plain, long, tiny], refusals=refusals)
    # Frameworks make `normalize` of several kernels.
    return op.with_gradient(fused=name != "normalize")


def _short_statistics(d: Draw) -> Call:
    statistics = {"mean": d.tensor((2,)), "variance": d.tensor((2,), "positive")}
    attrs = {**_IMAGE, **statistics, "training": False, "momentum": None}
    return Call({"x": d.tensor((2, 4, 3, 3)), "weight": None, "bias": None}, attrs)


_IMAGE: dict[str, Any] = {"epsilon": 1e-5, "channels_last": False}
_BATCH_NORM = _op(
    "batch_norm",
    _batch_norm,
    _batch_call,
    _LONG_IMAGE,
    {"mismatched-statistics": _short_statistics},
    shape={**_IMAGES, "features": (67, 5)},
    affine=_AFFINE,
    channels_last=BOTH,
    training=(True, False),
)
_RUNNING = _BATCH_NORM.grids[0].but(
    values=("ordinary", "offset"),
    shape={name: _IMAGES[name] for name in ("short", "odd")},
    affine=["both"],
    training=[True],
    momentum=(0.875, 0.25),
    layout=None,
    call=None,
)

OPS = [
    # Its other outputs are the running statistics.
    _BATCH_NORM.but(grids=[*_BATCH_NORM.grids, _RUNNING]).with_gradient(outputs=1),
    _op(
        "group_norm",
        _group_norm,
        _image_call("groups"),
        _LONG_IMAGE,
        {
            "indivisible-groups": invalid((2, 6, 3, 3), None, None, groups=4, **_IMAGE),
            "mismatched-weight": invalid((2, 6, 3, 3), (4,), (4,), groups=2, **_IMAGE),
        },
        shape=_IMAGES,
        affine=_AFFINE,
        channels_last=BOTH,
        groups=(1, 2, 3, 6),
    ),
    _op(
        "instance_norm",
        _instance_norm,
        _image_call(),
        _LONG_IMAGE,
        {"mismatched-weight": invalid((2, 6, 3, 3), (4,), (4,), **_IMAGE)},
        shape=_IMAGES,
        affine=_AFFINE,
        channels_last=BOTH,
    ),
    _op(
        "layer_norm",
        layer_norm,
        _rows_call,
        _LONG_ROWS,
        {"mismatched-weight": invalid((2, 6), (4,), (4,), shape=[6], epsilon=1e-5)},
        shape=_ROWS,
        affine=_AFFINE,
    ),
    _op(
        "normalize",
        _normalize,
        _normalize_call,
        {"long": ((1, 70_001), 1)},
        {"axis-too-large": invalid((2, 3), axis=2, p=2.0, epsilon=1e-6)},
        shape={
            "empty-batch": ((0, 5), 1),
            "one": ((5, 1), 1),
            "inner": ((13, 67), -1),
            "outer": ((33, 17), 0),
            "middle": ((3, 9, 4, 5), 1),
        },
        p=(2.0, 1.0, 3.0, math.inf),
        epsilon=(2.0**-14, 0.25),
    ),
    _op(
        "rms_norm",
        rms_norm,
        _rms_call,
        _LONG_ROWS,
        {"mismatched-weight": invalid((2, 6), (4,), shape=[6], epsilon=1e-5)},
        shape=_ROWS,
        affine=("weight", "none"),
    ),
]

_PARAMETERS = ("weight", "bias", "mean", "variance")
_LAST_AXIS = Signature(
    matrix=lambda rows=5, length=7: ((rows, length), 1),
    vector=lambda length=7: ((length,), 1),
    wider=_PARAMETERS,
    lacks={"empty-length": "No elements have no statistics."},
    models={"hidden-states": {"rows": 4101, "length": 4096}},
)
# Six channels suit every count of groups, and a variance needs two pixels.
_CHANNELS = Signature(
    image=lambda rows=2, channels=1, height=3, width=2: (rows, 6 * channels, height, 1 + width),
    wider=_PARAMETERS,
    lacks=WHOLE_IMAGES,
)
SIGNATURES = {
    "batch_norm": _CHANNELS.but(
        large={"training": False},
        models={"feature-maps": {"rows": 33, "channels": 8, "height": 56, "width": 55}},
    ),
    "group_norm": _CHANNELS,
    "instance_norm": _CHANNELS,
    "layer_norm": _LAST_AXIS,
    "normalize": along(["empty-other"]),
    "rms_norm": _LAST_AXIS,
}
