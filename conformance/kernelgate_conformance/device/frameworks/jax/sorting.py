"""Sorting and search."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.attributes import constant
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls


def _has_axes(x: Any) -> Any:
    if x.ndim == 0:
        raise Unsupported("JAX defines this op only for arrays with an axis")
    return x


def _searchsorted(sequence: Any, values: Any, right: bool, out_int32: bool) -> Any:
    def search(row: Any, queries: Any) -> Any:
        return jnp.searchsorted(row, queries, "right" if right else "left")

    batched = search
    for _ in range(sequence.ndim - 1):
        batched = jax.vmap(batched)
    return batched(sequence, values)


def _topk(x: Any, k: Any, axis: int, largest: bool, sorted: bool) -> Any:
    if not largest:
        raise Unsupported("lax.top_k finds only the largest")
    return jax.lax.top_k(_has_axes(x), constant(k), axis=axis)


def _unique(x: Any, axis: Any, details: bool) -> Any:
    found = jnp.unique(x, details, details, details, axis)
    return (*found[:2], found[2].reshape(-1), found[3]) if details else found


CALLS: Calls = {
    "argsort": lambda x, **order: jnp.argsort(_has_axes(x), **order),
    "bincount": "jax.numpy.bincount",
    "nonzero": lambda x: jnp.argwhere(x),
    "searchsorted": _searchsorted,
    "sort": lambda x, **order: jnp.sort(_has_axes(x), **order),
    "topk": _topk,
    "unique": _unique,
}
ACCEPTS = {"bincount": {"negative-index": "jnp.bincount clips negative values to 0"}}
