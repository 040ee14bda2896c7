"""Moving tokens to the experts that they are routed to, and back."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.spec import Context, Op

FAMILY = "language models"

#: Tokens, features and experts.
_SHAPES = {"one-token": (1, 128, 4), "odd": (19, 256, 5), "many-tokens": (263, 128, 8)}


def _routes(d: Draw) -> Array:
    """Each token's k distinct experts, with -1 for a slot that goes to none here."""
    tokens, _, experts = d["shape"]
    order = d.rng.random((tokens, experts)) + (d["routing"] == "idle-experts") * np.arange(experts)
    routes = np.argsort(order, 1)[:, : d["k"]]
    dropped = (d.rng.random(routes.shape) < 0.4) & (d["routing"] == "dropped")
    return np.where(dropped, -1, routes)


def _places(routes: Any, experts: int, alignment: int) -> tuple[Array, int]:
    """The row of each (token, expert) or -1, and the rows in all. Each expert's tokens keep their
    order, and are padded to a multiple of `alignment`."""
    chosen = (routes[..., None] == np.arange(experts)).any(1)
    padded = -(-chosen.sum(0) // alignment) * alignment
    rows = np.cumsum(padded) - padded + np.cumsum(chosen, 0) - 1
    return np.where(chosen, rows, -1), int(padded.sum())


def _permute_call(d: Draw) -> Call:
    (tokens, width, experts), routes = d["shape"], _routes(d)
    attrs = {
        "routes": d.wrap(routes, "int32", "contiguous"),
        "gates": d.wrap(d.rng.random(routes.shape) * (routes >= 0), "float32", "contiguous"),
        "counts": np.bincount(routes[routes >= 0], minlength=experts).tolist(),
    }
    return Call({"x": d.tensor((tokens, width))}, attrs | d.pick("alignment"))


def _permute(x: Any, routes: Any, gates: Any, counts: list[int], alignment: int) -> list[Near]:
    """The tokens by expert, each one's row, and each row's gate. Padding is zero."""
    places, total = _places(routes, len(counts), alignment)
    tokens, slots = np.nonzero(routes >= 0)
    rows = places[tokens, routes[tokens, slots]]
    moved, weights = np.zeros((total, x.shape[1])), np.zeros(total)
    moved[rows], weights[rows] = x[tokens], gates[tokens, slots]
    return [Near(moved), Near(places, dtype="int32"), Near(weights, dtype="float32")]


def _unpermute_call(d: Draw) -> Call:
    (_, width, experts), routes = d["shape"], _routes(d)
    places, total = _places(routes, experts, d["alignment"])
    attrs = {
        "places": d.wrap(places, "int32", "contiguous"),
        "routes": d.wrap(routes, "int32", "contiguous"),
        "gates": d.wrap(d.rng.random(total), "float32", "contiguous"),
    }
    return Call({"x": d.tensor((total, width))}, attrs)


def _unpermute(x: Any, places: Any, routes: Any, gates: Any, case: Context) -> list[Near]:
    """Each token's sum over its experts, and the gate of each of its slots."""
    rows = np.where(routes >= 0, np.take_along_axis(places, np.maximum(routes, 0), 1), -1)
    terms = np.concatenate([x, np.zeros((1, x.shape[1]))])[rows]
    total = Near(terms.sum(1), magnitude=routes.shape[1] * np.abs(terms).sum(1))
    return [total, Near(np.append(gates, 0)[rows], dtype="float32")]


_PERMUTE = Grid(
    _permute_call,
    values=("ordinary", "positive", "integers"),
    shape=_SHAPES,
    layout=LAYOUTS[:3],
    routing=("spread", "idle-experts", "dropped"),
    k=(2, 1, 4),
    alignment=(16, 1, 128),
)
_UNPERMUTE = _PERMUTE.but()
_UNPERMUTE.build = _unpermute_call
_DTYPES = ("bfloat16", "float32")

OPS = [
    Op("moe_permute", _permute, _DTYPES, [_PERMUTE], gradient=None, composite_dtypes=()),
    Op("moe_unpermute", _unpermute, _DTYPES, [_UNPERMUTE], gradient=None, composite_dtypes=()),
]
_ROUTED = Signature(
    tokens=lambda tokens=5, width=1: (tokens, 128 * width, 4),
    lacks={
        "empty-width": "Kernels move whole tiles of features.",
        **dict.fromkeys(("empty-routes", "empty-gates", "empty-places"), "A token has k slots."),
        "empty-x": "Its rows are those of the tokens, with padding.",
        "large": "A token's row depends on all the tokens before it.",
    },
)
SIGNATURES = {"moe_permute": _ROUTED, "moe_unpermute": _ROUTED}
