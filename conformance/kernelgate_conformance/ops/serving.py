"""Attention as language models are served: with masks by column, packed, and against pages."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Near
from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid, Levels
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH
from kernelgate_conformance.ops.attention import HEADS, attention
from kernelgate_conformance.spec import Context, Op

FAMILY = "language models"

_VALUES = ("ordinary", "peaked")


def _heads(d: Draw, queries: tuple[int, ...], keys: tuple[int, ...]) -> dict[str, Any]:
    query = d.values(queries, "ordinary") * (16 if d.row.get("values") == "peaked" else 0.25)
    key = d.values(keys, "ordinary") / 2
    return {"query": d.wrap(query), "key": d.wrap(key), "value": d.tensor(keys, "ordinary")}


def _indices(d: Draw, values: Any) -> Any:
    return d.wrap(values, "int32", "contiguous")


def _reshaped(near: Near, change: Callable[[Any], Any]) -> Near:
    terms = {name: term for name, term in vars(near).items() if getattr(term, "ndim", 0)}
    return replace(near, **{name: change(term) for name, term in terms.items()})


def _flashmask_call(d: Draw) -> Call:
    """Each key's bounds leave it its own query, so no row is wholly masked."""
    batch, length, heads, key_heads, size = d["shape"]
    causal, count = d["bounds"]
    shape, own = (batch, key_heads if d["per_head"] else 1, length), np.arange(length)
    start = d.rng.integers(own + 1, length + 1, shape)
    lower = [start, d.rng.integers(start, length + 1)]
    end = d.rng.integers(0, own + 1, shape)
    upper = [d.rng.integers(0, end + 1), end]
    bounds = lower[:count] if causal else [start, end] if count == 2 else lower + upper
    inputs = _heads(d, (batch, length, heads, size), (batch, length, key_heads, size))
    return Call(inputs, {"bounds": _indices(d, np.stack(bounds, -1)), "causal": causal})


def _flashmask(query: Any, key: Any, value: Any, bounds: Any, causal: bool, case: Context) -> Near:
    """For each key, `bounds` holds the ranges of queries that do not see it: a start and perhaps an
    end below the diagonal, then, unless `causal`, perhaps a start and an end above it."""
    rows, limits = np.arange(query.shape[1])[:, None], np.moveaxis(bounds, -1, 0)[..., None, :]
    hidden = rows >= limits[0]
    if len(limits) == (2 if causal else 4):
        hidden = hidden & (rows < limits[1])
    if causal:
        hidden = hidden | (rows < np.arange(key.shape[1]))
    else:
        hidden = hidden | ((rows < limits[-1]) & (rows >= (limits[2] if len(limits) == 4 else 0)))
    seen = np.repeat(~hidden, query.shape[2] // hidden.shape[1], 1)
    return attention(query, key, value, seen, False, None, case)


def _varlen_call(d: Draw) -> Call:
    lengths, heads, key_heads, size = d["shape"]
    total, starts = sum(lengths), [0, *itertools.accumulate(lengths)]
    inputs = _heads(d, (total, heads, size), (total, key_heads, size))
    return Call(inputs, {"starts": _indices(d, starts), **d.pick("causal", "scale")})


def _varlen(
    query: Any, key: Any, value: Any, starts: Any, causal: bool, scale: float, case: Context
) -> Near:
    """Sequences lie end to end, as (token, head, feature), and `starts` ends with their total."""
    owner = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    seen = (owner[:, None] == owner) & (np.tri(len(owner), dtype=bool) | (not causal))
    near = attention(query[None], key[None], value[None], seen, False, scale, case)
    return _reshaped(near, lambda term: term[0])


def _paged_call(d: Draw) -> Call:
    """Slots that no sequence owns hold values that would spoil any result."""
    batch, longest, heads, key_heads, size = d["shape"]
    page = d["page_size"]
    pages = -(-longest // page)
    lengths = np.maximum(longest - np.arange(batch) * (page - 1) % longest, 1)
    table = d.rng.permutation(batch * pages + 1)[: batch * pages].reshape(batch, pages)
    inputs = _heads(d, (batch, heads, size), (batch * pages + 1, key_heads, page, size))
    used = np.zeros((batch * pages + 1, page), bool)
    used[table] = (np.arange(pages * page) < lengths[:, None]).reshape(batch, pages, page)
    inputs["value"].data[:] = np.where(used[:, None, :, None], inputs["value"].data, 1024)
    return Call(inputs, {"table": _indices(d, table), "lengths": _indices(d, lengths)})


def _paged(query: Any, key: Any, value: Any, table: Any, lengths: Any, case: Context) -> Near:
    """One new query for each sequence. The caches are (page, head, slot, feature)."""
    slots = table.shape[1] * key.shape[2]
    key, value = (
        np.swapaxes(x[table], 2, 3).reshape((len(table), slots, *x.shape[1::2]))
        for x in (key, value)
    )
    seen = np.arange(slots) < lengths[:, None]
    value = np.where(seen[..., None, None], value, 0)
    near = attention(query[:, None], key, value, seen[:, None, None], False, None, case)
    return _reshaped(near, lambda term: term[:, 0])


def _out_of_range(grid: Grid, name: str, value: int) -> Build:
    """The grid's first call, in float16 and between guards, with one index set to `value`."""

    def build(d: Draw) -> Call:
        row = {axis: next(iter(levels.values())) for axis, levels in grid.axes.items()}
        call = grid.build(Draw("float16", {**row, "layout": "channels-last"}, d.seed))
        call.attrs[name].data.flat[-1 if name == "starts" else 0] = value
        return call.map_tensors(lambda x: replace(x, layout="sliced"))

    return build


def _op(name: str, reference: Any, build: Build, index: str, **axes: Levels) -> Op:
    every: dict[str, Any] = {"values": _VALUES, **axes}
    grid = Grid(build, **every, layout=LAYOUTS[:4])
    refusals = {
        f"{index}-too-large": _out_of_range(grid, index, 1000),
        f"{index}-negative": _out_of_range(grid, index, -1000),
    }
    op = Op(name, reference, FLOATS[:3], [grid], refusals=refusals, composite_dtypes=())
    return op.with_gradient(fused=True)


OPS = [
    _op(
        "flashmask_attention",
        _flashmask,
        _flashmask_call,
        "bounds",
        shape={"grouped": (2, 19, 4, 2, 16), "short": (1, 4, 2, 2, 64), "tiles": (1, 131, 1, 1, 8)},
        bounds={
            "causal-1": (True, 1),
            "causal-2": (True, 2),
            "both-2": (False, 2),
            "both-4": (False, 4),
        },
        per_head=BOTH,
    ),
    _op(
        "paged_attention",
        _paged,
        _paged_call,
        "table",
        shape={
            "grouped": (3, 70, 4, 2, 64),
            "full-pages": (2, 128, 2, 2, 64),
            "context": (1, 1031, 1, 1, 64),
        },
        page_size=(64, 16),
    ).but(gradient=None),
    _op(
        "varlen_attention",
        _varlen,
        _varlen_call,
        "starts",
        shape={
            "grouped": ([5, 1, 19], 4, 2, 16),
            "with-nothing": ([3, 0, 4], 2, 2, 64),
            "tiles": ([131, 2], 1, 1, 8),
        },
        causal=BOTH,
        scale=(0.125, 0.375),
    ),
]
SIGNATURES = {
    "flashmask_attention": Signature(
        heads=lambda rows=2, length=3, heads=2, size=1: (rows, length, heads, heads, 8 * size),
        longest=259,
        lacks={
            **HEADS,
            "empty-length": "A sequence has a token.",
            "empty-bounds": "They set the mask's form.",
        },
    ),
    "paged_attention": Signature(
        heads=lambda batch=2, length=5, heads=2, size=1: (batch, length, heads, heads, 64 * size),
        lacks={
            **HEADS,
            **dict.fromkeys(
                ("empty-length", "empty-key", "empty-value"), "The new token has a slot."
            ),
            "large": "Each row of the table names pages of its own.",
        },
    ),
    "varlen_attention": Signature(
        heads=lambda first=3, second=4, heads=2, size=1: ([first, second], heads, heads, 8 * size),
        longest=259,
        lacks={**HEADS, "large": "The starts are a running count."},
    ),
}
