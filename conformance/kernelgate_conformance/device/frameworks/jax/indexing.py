"""Reading and writing at given places."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from kernelgate_conformance.device.attributes import along, along_axis, constant
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls

_REDUCTIONS = {"add": "add", "mul": "multiply", "amax": "max", "amin": "min"}


def _put_along_axis(
    x: Any, indices: Any, values: Any, axis: int, reduce: str, include_self: bool
) -> Any:
    if reduce == "assign":
        return jnp.put_along_axis(x, indices, values, axis, inplace=False)
    if not include_self:
        raise Unsupported("JAX always combines updates with the old value")
    places = x.at[along_axis(x.shape, indices, axis, jnp.arange)]
    return getattr(places, _REDUCTIONS[reduce])(values)


def _index_put(x: Any, indices: Any, value: Any, accumulate: bool) -> Any:
    return x.at[indices].add(value) if accumulate else x.at[indices].set(value)


def _scatter(x: Any, index: Any, updates: Any, overwrite: bool) -> Any:
    return x.at[index].set(updates) if overwrite else x.at[index].set(0).at[index].add(updates)


def _masked_select(x: Any, mask: Any) -> Any:
    x, mask = jnp.broadcast_arrays(x, mask)
    return x[mask]


CALLS: Calls = {
    "embedding": lambda x, weight, padding_idx: jnp.take(weight, x, 0),
    "gather": lambda x, index, axis: jnp.take(x, index, constant(axis)),
    "gather_nd": lambda x, index: x[jnp.unstack(index, axis=-1)],
    "getitem": lambda x, index: x[index],
    "index_add": lambda x, index, updates, axis: x.at[along(x.ndim, axis, index)].add(updates),
    "index_put": _index_put,
    "index_select": lambda x, index, axis: x[along(x.ndim, axis, index)],
    "masked_fill": lambda x, mask, value: jnp.where(mask, value, x),
    "masked_select": _masked_select,
    "one_hot": lambda x, num_classes: jax.nn.one_hot(x, constant(num_classes), dtype=jnp.float32),
    "put_along_axis": _put_along_axis,
    "scatter": _scatter,
    "scatter_nd_add": lambda x, index, updates: x.at[jnp.unstack(index, axis=-1)].add(updates),
    "setitem": lambda x, index, value: x.at[index].set(value),
    "take_along_axis": "jax.numpy.take_along_axis",
}
_OUT_OF_RANGE = dict.fromkeys(
    ("index-too-large", "index-too-small", "integer-too-large"),
    "JAX clamps or fills a read that is out of range, and drops such a write",
)
ACCEPTS = {op: _OUT_OF_RANGE for op in CALLS if not op.startswith("masked")}
