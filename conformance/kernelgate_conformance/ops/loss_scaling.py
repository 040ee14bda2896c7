"""What mixed-precision training does to gradients between the backward pass and the step."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH, operand
from kernelgate_conformance.ops._reducing import positive_growth
from kernelgate_conformance.spec import Context, Op

FAMILY = "mixed-precision training"

#: Kernels take their tensors in batches, and each tensor in chunks.
_LISTS = {
    "0d": [(), ()],
    "single": [(1031,)],
    "layers": [(17, 33), (33,), (2, 4, 8, 16)],
    "many": [(1 + n % 3,) for n in range(131)],
    "long": [(5,), (65_539,)],
}


def _gradients(d: Draw) -> list[Any]:
    return [operand(d, shape) for shape in d["shape"]]


def _unscale_call(d: Draw) -> Call:
    grads = _gradients(d)
    if d["spoilt"] and (filled := [x for x in grads if x.data.size]):
        place, value = d["spoilt"]
        filled[place].data.flat[place] = value
    return Call({"grads": grads}, {"scale": d.wrap([d["scale"]], "float32", "contiguous")})


def _unscale(grads: Any, scale: Any) -> list[Near]:
    """Once any element is not finite the step is skipped, so the gradients may be anything."""
    found = any(not np.isfinite(each).all() for each in grads)
    # The reciprocal is a float32.
    unscaled = [
        Near(
            x / scale[0],
            1,
            absolute=2.0**-23 * np.abs(x / scale[0]) * (np.frexp(scale[0])[0] != 0.5),
            free=found,
        )
        for x in grads
    ]
    return [*unscaled, Near(np.array([found]))]


def _update_call(d: Draw) -> Call:
    counts = {name: d.wrap([d[name]], "int32", "contiguous") for name in ("good", "bad")}
    state = {"scale": d.wrap([d["scale"]], "float32", "contiguous"), **counts}
    attrs: dict[str, Any] = {**state, "found_inf": d.wrap([d["found_inf"]], "bool", "contiguous")}
    attrs |= {"growth_interval": 1000, **d.pick("backoff_interval")}
    growth, backoff = d["factors"]
    return Call({"grads": _gradients(d)}, {**attrs, "growth": growth, "backoff": backoff})


def _update(
    grads: Any,
    *,
    scale: Any,
    good: Any,
    bad: Any,
    found_inf: Any,
    growth_interval: int,
    backoff_interval: int,
    growth: float,
    backoff: float,
    case: Context,
) -> list[Near]:
    """The new scale and count of good steps. Paddle also counts bad ones, and zeroes gradients."""
    good, bad = (good + 1) * ~found_inf, (bad + 1) * found_inf
    if bad[0] == backoff_interval:
        scale, bad = scale * backoff, 0 * bad
    if good[0] == growth_interval:
        scale, good = scale * (growth if scale[0] * growth < 2.0**128 else 1), 0 * good
    answers = [Near(scale, dtype="float32"), Near(good, dtype="int32")]
    if case.conventions.get("only_scale"):
        return answers
    return [
        *answers,
        Near(bad, dtype="int32"),
        *(Near(np.where(found_inf[0], 0, x)) for x in grads),
    ]


def _clip_call(d: Draw) -> Call:
    return Call({"grads": _gradients(d)}, d.pick("clip_norm"))


def _clip(grads: Any, clip_norm: float, case: Context) -> list[Near]:
    norm = np.sqrt(sum(np.sum(x * x) for x in grads))
    factor = min(1, clip_norm / (norm + case.conventions.get("epsilon", 0)))
    roundings = positive_growth(case, sum(x.size for x in grads)) + 8
    # Each tensor's norm, the whole norm and the factor may be stored.
    stored = 2 * (factor < 1 + 2 * case.dtype.eps and norm > clip_norm / 2)
    tiny = case.dtype.smallest_normal * (factor < 1)
    return [
        Near(
            x * factor,
            magnitude=roundings * x * factor,
            stored=np.abs(x) * (stored * factor + tiny),
            free=norm > case.dtype.max,
        )
        for x in grads
    ]


_UNSCALE = Grid(
    _unscale_call,
    values=("ordinary", "huge", "near-zero"),
    shape=_LISTS,
    layout=LAYOUTS[:2],
    scale=(65536.0, 1.0, 3.0),
    spoilt={
        "none": None,
        "first-nan": (0, np.nan),
        "last-inf": (-1, np.inf),
        "last-minus-inf": (-1, -np.inf),
    },
)
_UPDATE = Grid(
    _update_call,
    where=lambda row: row["bad"] < row["backoff_interval"],
    values=("ordinary", "inf"),
    shape={name: _LISTS[name] for name in ("layers", "many")},
    found_inf=(True, False),
    scale={"65536": 65536.0, "12": 12.0, "largest": 1.5 * 2.0**127},
    good=(999, 0, 998),
    bad=(0, 1),
    backoff_interval=(1, 2),
    factors=[(2.0, 0.5), (1.5, 0.25)],
)
#: Growing and backing off each need three levels together.
_STATES = _UPDATE.but(
    values=["ordinary"], shape={"single": _LISTS["single"]}, factors=[(2.0, 0.5)], found_inf=BOTH
)
_STATES.full, _STATES.dtypes = True, ["float32"]
_CLIP = Grid(
    _clip_call,
    values=("ordinary", "hundreds", "thousandths", "zeros"),
    shape=_LISTS,
    layout=LAYOUTS[:4],
    clip_norm=(1.0, 0.125, 4096.0),
)

OPS = [
    Op(name, reference, FLOATS, grids, gradient=None, composite_dtypes=())
    for name, reference, grids in (
        ("check_finite_and_unscale", _unscale, [_UNSCALE]),
        ("clip_by_global_norm", _clip, [_CLIP]),
        ("update_loss_scaling", _update, [_UPDATE, _STATES]),
    )
]
_TWO = Signature(
    layers=lambda rows=5, columns=7: [(rows, columns), (columns,)],
    models={"weights": {"rows": 1025, "columns": 4096}},
)
SIGNATURES = {
    "check_finite_and_unscale": _TWO,
    "clip_by_global_norm": _TWO.but(
        large={"clip_norm": 4096.0}, lacks={"large": "The norm depends on every row."}
    ),
    "update_loss_scaling": _TWO,
}
