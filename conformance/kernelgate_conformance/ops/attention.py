"""Attention, rotary positions and mixtures of experts."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.autodiff.definitions import allowing, stored
from kernelgate_conformance.autodiff.traced import Traced, plain
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH, in_float32, invalid, parameter
from kernelgate_conformance.spec import Context, Gradient, Op

FAMILY = "language models"

#: Batch, queries, keys, query heads, key heads, head size.
_ATTENTION = {
    "empty-batch": (0, 3, 3, 2, 2, 8),
    "one-key": (1, 3, 1, 2, 2, 8),
    "decode": (2, 1, 37, 4, 1, 64),
    "square": (2, 16, 16, 2, 2, 16),
    "grouped": (1, 5, 9, 6, 2, 8),
    "odd": (2, 19, 7, 3, 3, 5),
    "tiles": (1, 35, 131, 1, 1, 8),
}
_MASKS = ("none", "causal", "boolean", "additive", "padding", "left-padding", "masked-row")


def _mask(d: Draw) -> Any:
    (batch, queries, keys, heads, *_), kind = d["shape"], d["mask"]
    if kind in ("none", "causal"):
        return None
    if kind.endswith("padding"):
        # Left padding hides whole tiles of keys before a kernel has seen any score.
        lengths = d.rng.integers(1, 2 + keys // 3, (batch, 1, 1, 1))
        seen = np.arange(keys)[:: -1 if kind == "left-padding" else 1] < lengths
        return d.wrap(seen, "bool")
    shape = (batch, heads, queries, keys) if kind == "additive" else (batch, 1, queries, keys)
    seen = (d.rng.random(shape) < 0.6) | (np.arange(keys) == d.rng.integers(keys))
    if kind == "additive":
        return d.wrap(np.where(seen, d.values(shape, "ordinary"), -np.inf))
    if kind == "masked-row":
        seen[:1, :, queries // 2 : queries // 2 + 1] = False
    return d.wrap(seen, "bool")


def _attention_call(d: Draw) -> Call:
    batch, queries, keys, heads, key_heads, size = d["shape"]
    query = d.values((batch, queries, heads, size), "ordinary") / 4
    key = d.values((batch, keys, key_heads, size), "ordinary") / 2
    if d["values"] == "peaked":
        query = query * 64
    if d["values"] in ("high-scores", "low-scores"):  # past where exp overflows or vanishes
        query[..., 0], key[..., 0] = 32, 96 if d["values"] == "high-scores" else -96
    if d["values"] == "uniform":
        query = query * 0
    value = d.tensor(key.shape, "positive" if d["values"] == "uniform" else "ordinary")
    attrs = {"mask": _mask(d), "causal": d["mask"] == "causal", "scale": d["scale"]}
    return Call({"query": d.wrap(query), "key": d.wrap(key), "value": value}, attrs)


def _softmax(scores: Any) -> Any:
    """Zeros for a row that is all masked."""
    top = np.max(plain(scores), -1, keepdims=True, initial=-np.inf)
    powers = np.exp(scores - np.where(np.isfinite(top), top, 0))
    total = np.sum(powers, -1, keepdims=True)
    return powers / np.where(total == 0, 1, total)


def _weighted(weights: Any, v: Any) -> Any:
    """A flash kernel takes softmax's sum of weight * gradient from its output, which is stored."""
    result = np.matmul(weights, v)
    if not isinstance(weights, Traced) or (dtype := weights.number.arithmetic.storage) is None:
        return result

    def pull(cotangent: Any) -> Any:
        lost = dtype.eps / 2 * np.sum(np.abs(cotangent.value * plain(result)), -1, keepdims=True)
        return weights.number.arithmetic.exact(0 * plain(weights)).loosened(lost)

    return Traced(result.number, [(result, lambda cotangent: cotangent), (weights, pull)])


def attention(
    query: Any, key: Any, value: Any, mask: Any, causal: bool, scale: float | None, case: Context
) -> Near:
    """Tensors are (batch, position, head, feature)."""
    heads, size = query.shape[2:]
    shared = np.arange(heads) // (heads // key.shape[2])
    q, k, v = (np.swapaxes(x, 1, 2) for x in (query, key[:, :, shared], value[:, :, shared]))
    queries, keys = q.shape[2], k.shape[2]
    q = q * (1 / np.sqrt(size * np.ones((), q.dtype)) if scale is None else scale)
    scores = np.matmul(q, np.swapaxes(k, -1, -2))
    products = np.matmul(np.abs(q), np.abs(np.swapaxes(k, -1, -2)))
    seen = np.ones(scores.shape, bool)
    if causal:
        shift = keys - queries if case.conventions.get("causal_from_last_key") else 0
        seen = seen & np.tri(queries, keys, shift, dtype=bool)
    elif mask is not None:
        seen = seen & (mask if mask.dtype == bool else np.isfinite(mask))
        scores = scores if mask.dtype == bool else scores + np.where(seen, mask, 0)
    weights = stored(_softmax(np.where(seen, stored(scores), -np.inf)))

    def carried(error: Any) -> Any:
        """An error in a score changes its own weight, and through the total every other."""
        relative = error + np.sum(weights * error, -1, keepdims=True)
        return np.matmul(weights * relative, np.abs(v))

    weighed, kept = np.matmul(weights, np.abs(v)), (products + np.abs(scores)) / 2
    # Once stored scores are off by a quarter, first-order terms no longer bound the error.
    coarse = np.max(kept * seen, -1, keepdims=True, initial=0) * case.dtype.eps > 0.25
    hidden = ~seen.any(-1, keepdims=True)
    terms = {
        "exact": _weighted(weights, v),
        "magnitude": carried(case.growth(size + 4) * products + 2 * np.abs(scores))
        + (2 * case.growth(keys) + 8) * weighed,
        "stored": carried(kept) + weighed + case.dtype.smallest_normal * keys,
        "products": carried(products) + weighed,
        "absolute": coarse * 2 * np.max(np.abs(v), -2, keepdims=True, initial=0),
        "free": hidden & (not case.conventions.get("masked_row_is_zero")),
    }
    return Near(**{name: np.swapaxes(term, 1, 2) for name, term in terms.items()})


def _bad_mask(*shape: int) -> Build:
    def build(d: Draw) -> Call:
        call = invalid(*[(2, 4, 2, 8)] * 3, causal=False, scale=None)(d)
        call.attrs["mask"] = d.tensor(shape)
        return call

    return build


def _rotary_call(d: Draw) -> Call:
    return Call({"x": d.tensor(d["shape"])}, d.pick("interleaved", "offset", "base"))


def _rotary(x: Any, interleaved: bool, offset: int, base: float, case: Context) -> Near:
    """`x` is (batch, position, head, feature). The angles may be computed in float32."""
    size = x.shape[-1]
    features, half = np.arange(size), size // 2
    pair = features // 2 if interleaved else features % half
    first = features % 2 == 0 if interleaved else features < half
    partner = x[..., features ^ 1 if interleaved else (features + half) % size]
    exponent = np.log(base * np.ones((), x.dtype)) * pair / half
    angle = ((offset + np.arange(x.shape[1]))[:, None] * np.exp(-exponent))[:, None, :]
    own, other = x * np.cos(angle), partner * np.sin(angle) * np.where(first, -1, 1)
    length = np.abs(x) + np.abs(partner)
    # pow may be exp of a rounded exponent, and sin and cos have 4 ulps.
    angle_error = angle * (4 + 2 * exponent) + 4
    magnitude = length * angle_error * 2.0**-23 / case.dtype.accumulator.eps
    kept = np.abs(own) + np.abs(other) + case.dtype.smallest_normal * (2 + length)
    return Near(own + other, magnitude=magnitude, stored=kept)


def _experts_call(d: Draw) -> Call:
    tokens, experts, inputs, outputs = d["shape"]
    # Logits are distinct, since frameworks break ties differently.
    ranks = np.argsort(d.rng.random((tokens if d["routing"] == "spread" else 1, experts)), -1)
    logits = (ranks + d.rng.random((tokens, experts)) / 2) / 2 - 1
    tensors = {
        "x": d.tensor((tokens, inputs)),
        "logits": d.wrap(logits),
        "experts": parameter(d, (experts, inputs, outputs)),
    }
    return Call(tensors, d.pick("k", "renormalize"))


def _experts(x: Any, logits: Any, experts: Any, k: int, renormalize: bool, case: Context) -> Near:
    chosen = np.sum(logits[:, None, :] > logits[:, :, None], -1) < k
    gates = _softmax(np.where(chosen, logits, -np.inf)) if renormalize else _softmax(logits)
    gates = np.swapaxes(gates * chosen, 0, 1)[..., None]
    outputs = gates * np.matmul(x, experts)
    size = np.sum(gates * np.matmul(np.abs(x), np.abs(experts)), 0)
    roundings = case.growth(x.shape[-1]) + case.growth(len(experts)) + 8 + len(experts)
    # Stored: each gate twice, their total, each expert's output, its product, and k - 1 sums.
    kept = (k + 4) / 2 * (np.sum(np.abs(outputs), 0) + case.dtype.smallest_normal * k)
    return Near(np.sum(outputs, 0), magnitude=roundings * size, stored=kept, products=size)


_ATTEND = Grid(
    _attention_call,
    values=("ordinary", "peaked", "high-scores", "low-scores", "uniform"),
    shape=_ATTENTION,
    layout=LAYOUTS,
    mask=_MASKS,
    scale=(None, 0.375),
    call=("plain", "after"),
)
_ATTEND_LONG = Grid(
    _attention_call,
    dtypes=FLOATS[:3],
    values=("ordinary", "uniform"),
    shape={"long": (1, 1, 65_539, 1, 1, 2), "context": (1, 3, 2311, 1, 1, 8)},
    mask=["none"],
    scale=[None],
)
_ROTATE = Grid(
    _rotary_call,
    values=("ordinary", "near-zero", "integers"),
    shape={
        "empty-batch": (0, 3, 2, 8),
        "one-pair": (1, 5, 1, 2),
        "decode": (3, 1, 4, 64),
        "odd": (2, 19, 3, 10),
        "square": (1, 8, 8, 8),
    },
    layout=LAYOUTS,
    interleaved=BOTH,
    offset=(0, 3, 2311, 66_000),
    base=(10_000.0, 500_000.0),
    call=("plain", "after"),
)
_ROUTE = Grid(
    _experts_call,
    values=("ordinary", "positive", "integers"),
    shape={"one-token": (1, 4, 8, 8), "odd": (19, 5, 33, 7), "many-tokens": (263, 8, 4, 3)},
    layout=LAYOUTS[:4],
    routing=("spread", "idle-experts"),
    k=(1, 2, 4),
    renormalize=BOTH,
)
_UNMASKED: dict[str, Any] = {"mask": None, "causal": False, "scale": None}


def _traced_experts(x: Any, logits: Any, experts: Any, case: Context, **attrs: Any) -> Near:
    """A softmax over all the experts, then renormalised, leaves rounding in each."""
    logits = allowing(logits, lambda g: np.max(g.errors, -1, keepdims=True, initial=0))
    return _experts(x, logits, experts, case=case, **attrs)


def _traced_rotary(x: Any, offset: int, case: Context, **attrs: Any) -> Near:
    """Weights that come from a rounded angle are off by as much as it is."""
    x.number.arithmetic.table_error = 4.0 * (offset + x.shape[1] + 1) * 2.0**-23
    return _rotary(x, offset=offset, case=case, **attrs)


OPS = [
    Op(
        "moe_dispatch_combine",
        _experts,
        FLOATS,
        [_ROUTE],
        deterministic=False,
        gradient=Gradient(definition=_traced_experts),
    ),
    Op(
        "rotary_embedding",
        _rotary,
        FLOATS,
        [_ROTATE, in_float32(_ROTATE)],
        gradient=Gradient(definition=_traced_rotary),
    ),
    Op(
        "scaled_dot_product_attention",
        attention,
        FLOATS,
        [_ATTEND, in_float32(_ATTEND, "low-scores"), _ATTEND_LONG],
        refusals={
            "mask-too-short": _bad_mask(2, 2, 4, 3),
            "mask-too-long": _bad_mask(2, 2, 4, 5),
            "mask-too-few-rows": _bad_mask(2, 2, 3, 4),
            "mask-wrong-batch": _bad_mask(3, 2, 4, 4),
            "mismatched-features": invalid((1, 4, 2, 8), (1, 4, 2, 16), (1, 4, 2, 16), **_UNMASKED),
            "mismatched-lengths": invalid((1, 4, 2, 8), (1, 4, 2, 8), (1, 3, 2, 8), **_UNMASKED),
            "indivisible-heads": invalid((1, 4, 3, 8), (1, 4, 2, 8), (1, 4, 2, 8), **_UNMASKED),
        },
        # A query that sees no key has no answer.
        gradient=Gradient(where=lambda row: row.get("mask") != "masked-row", fused=True),
    ),
]

_NO_HEAD = "A layer has at least one head, with at least one feature."
HEADS = dict.fromkeys(("empty-heads", "empty-size"), _NO_HEAD)
SIGNATURES = {
    "moe_dispatch_combine": Signature(
        tokens=lambda rows=5, inputs=7, outputs=3: (rows, 4, inputs, outputs),
        lacks=dict.fromkeys(("empty-logits", "empty-experts"), "A token needs k experts."),
    ),
    "rotary_embedding": Signature(
        heads=lambda rows=2, positions=3, heads=2, size=4: (rows, positions, heads, 2 * size),
        lacks=HEADS,
    ),
    "scaled_dot_product_attention": Signature(
        heads=lambda rows=2, queries=3, keys=5, heads=2, size=4: (
            rows,
            queries,
            keys,
            heads,
            heads,
            size,
        ),
        lacks={**HEADS, "empty-keys": "A query that sees no key has no answer."},
        models={"prefill": {"rows": 33, "queries": 257, "keys": 257, "heads": 2, "size": 128}},
    ),
}
