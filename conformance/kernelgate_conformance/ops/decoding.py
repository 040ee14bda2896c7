"""Drawing an index from each row of probabilities."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Shaped
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._statistics import improbable
from kernelgate_conformance.spec import Context, Op

FAMILY = "random"

#: Rows, classes and calls.
_SHAPES = {"decode": (1, 67, 64), "batch": (1031, 9, 2), "vocabulary": (5, 4099, 8)}
#: Exact in every dtype, distinct, and adding up to 1.
_CHANCES = np.array([28, 16, 9, 6, 3, 2]) / 64


def _distributions(d: Draw) -> Array:
    """Every row has the same chances in other places, the last class among them."""
    rows, classes, _ = d["shape"]
    chances = _CHANCES[:classes].copy()
    chances[0] += 1 - chances.sum()
    order = d.rng.random((rows, classes))
    order[:, -1] = -1
    places = d.rng.permuted(np.argsort(order, 1)[:, : len(chances)], axis=1)
    x = np.zeros((rows, classes))
    np.put_along_axis(x, places, chances, 1)
    return x


def _calls(d: Draw) -> dict[str, Any]:
    return {"draws": d["shape"][2], "seed": int(d.rng.integers(2**31))}


def _multinomial_call(d: Draw) -> Call:
    attrs = {"num_samples": d["samples"], **d.pick("replacement"), **_calls(d)}
    return Call({"x": d.wrap(_distributions(d) * d["total"])}, attrs)


def _top_p_call(d: Draw) -> Call:
    x = d.wrap(_distributions(d))
    return Call(
        {"x": x},
        {"ps": d.wrap(np.full((len(x.data), 1), d["p"]), layout="contiguous"), **_calls(d)},
    )


def _negative_chance(d: Draw) -> Call:
    attrs = {"num_samples": 1, "replacement": True, "draws": 1, "seed": 0}
    return Call({"x": d.wrap([[0.5, -0.5, 1]])}, attrs)


def names_classes(outputs: list[Array], allowed: Array, distinct: bool) -> str | None:
    for drawn in outputs:
        if ((drawn < 0) | (drawn >= allowed.shape[1])).any():
            return f"an index is outside 0 to {allowed.shape[1] - 1}"
        if not np.take_along_axis(allowed, drawn, 1).all():
            return "a class was drawn that has no chance"
        if distinct and (np.diff(np.sort(drawn, 1), axis=1) == 0).any():
            return "a class was drawn twice"
    return None


def follows_ranks(
    outputs: list[Array], ranks: Array, low: Array, high: Array, first: int
) -> str | None:
    """Of the `first` draws of each row, each rank's share is within `low` to `high`."""
    drawn = [np.clip(each[:, :first], 0, ranks.shape[1] - 1) for each in outputs]
    found = np.concatenate([np.take_along_axis(ranks, each, 1).ravel() for each in drawn])
    counts = np.bincount(found, minlength=len(low))[: len(low)]
    bad = improbable(counts, found.size, low, high)
    if not bad.any():
        return None
    at = int(bad.argmax())
    return (
        f"{counts[at]} of {found.size} draws took the class of rank {at + 1}, wanted {high[at]:.3g}"
    )


def _ranked(x: Any) -> tuple[Array, Array]:
    """Each class's rank in its row, and the chances by rank."""
    ranks = np.argsort(np.argsort(-x, 1, kind="stable"), 1)
    chances = -np.sort(-x[:1].ravel().astype(float))[: len(_CHANCES)]
    return ranks, chances / (chances.sum() or 1)


def _multinomial(x: Any, num_samples: int, replacement: bool, draws: int, seed: int) -> list[Any]:
    ranks, chances = _ranked(x)
    first = num_samples if replacement else 1
    return [
        *[Shaped((len(x), num_samples), "index")] * draws,
        Holds(names_classes, x > 0, not replacement),
        Holds(follows_ranks, ranks, chances, chances, first, failure="statistics"),
    ]


def _top_p(x: Any, ps: Any, draws: int, seed: int, case: Context) -> list[Any]:
    """The likeliest classes that reach p together. The last may keep its whole chance, or only
    what is left of p."""
    (ranks, chances), p = _ranked(x), float(ps.max(initial=0)) or 1
    before = np.cumsum(chances) - chances
    whole, cut = chances * (before < p), np.clip(p - before, 0, chances) / p
    whole = whole / (whole.sum() or 1)
    low, high = np.minimum(whole, cut), np.maximum(whole, cut)
    return [
        *[Shaped((len(x), 1), "index")] * draws,
        Holds(names_classes, ranks < np.count_nonzero(whole), False),
        Holds(follows_ranks, ranks, low, high, 1, failure="statistics"),
    ]


_MULTINOMIAL = Grid(
    _multinomial_call,
    where=lambda row: row["replacement"] or row["samples"] <= row["shape"][1],
    shape=_SHAPES,
    layout=LAYOUTS[:4],
    samples=(1, 4),
    replacement=(True, False),
    total=(1.0, 8.0),
)
_TOP_P = Grid(_top_p_call, shape=_SHAPES, layout=LAYOUTS[:4], p=(0.75, 0.25, 0.5, 0.9375))

OPS = [
    Op(
        "multinomial",
        _multinomial,
        FLOATS,
        [_MULTINOMIAL],
        refusals={"chance-negative": _negative_chance},
        random=True,
    ),
    Op("top_p_sampling", _top_p, FLOATS[:3], [_TOP_P], random=True),
]
_ROWS = Signature(
    batch=lambda rows=5, classes=7: (rows, classes, 2),
    lacks={"empty-classes": "A draw names a class."},
    models={"logits": {"rows": 15, "classes": 50_257}},
)
SIGNATURES = {"multinomial": _ROWS, "top_p_sampling": _ROWS}
