"""What is right when updates are written to places in a tensor, some perhaps more than once."""

from typing import Any

import numpy as np

from kernelgate_conformance.answers import Holds, Near
from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.spec import Context


def places_of(x: Any) -> Array:
    """Each element's place in the flattened tensor. Indexing this gives a write's targets."""
    return np.arange(x.size).reshape(x.shape)


def holds_an_update(outputs: list[Array], targets: Array, updates: Array) -> str | None:
    got = outputs[0].reshape(-1)[targets]
    matched = (got == updates) | ((got != got) & (updates != updates))
    missed = np.setdiff1d(targets, targets[matched])
    return f"flat element {missed[0]} holds none of its updates" if missed.size else None


def assigned(x: Any, targets: Any, updates: Any) -> list[Near | Holds]:
    """Where several updates go to one place, any of them may win."""
    updates = np.reshape(np.broadcast_to(updates, np.shape(targets)), -1)
    targets = np.reshape(targets, -1)
    source = np.arange(x.size)
    source[targets] = x.size + np.arange(targets.size)
    exact = np.concatenate([np.reshape(x, -1), updates])[source.reshape(x.shape)]
    contested = np.bincount(targets, minlength=x.size) > 1
    if not contested.any():
        return [Near(exact)]
    among = contested[targets]
    return [
        Near(exact, free=contested.reshape(x.shape)),
        Holds(holds_an_update, targets[among], updates[among]),
    ]


def _folded(function: np.ufunc, start: Any, targets: Array, updates: Any) -> Any:
    result = np.copy(np.reshape(start, -1))
    function.at(result, targets, updates)
    return result.reshape(np.shape(start))


def combined(
    x: Any, targets: Any, updates: Any, reduce: str, case: Context, include_self: bool = True
) -> Near:
    """Atomics combine updates in any order, and round to the output's own dtype each time."""
    updates = np.reshape(np.broadcast_to(updates, np.shape(targets)), -1)
    targets = np.reshape(targets, -1)
    counts = np.bincount(targets, minlength=x.size).reshape(x.shape)
    function = {"add": np.add, "mul": np.multiply, "amax": np.maximum, "amin": np.minimum}[reduce]
    if not include_self:
        identity = function.identity
        start = _last_update(x, targets, updates) if identity is None else x.dtype.type(identity)
        x = np.where(counts > 0, start, x)
    exact = _folded(function, x, targets, updates)
    if not case.dtype.is_inexact or reduce in ("amax", "amin"):
        return Near(exact, signed_zero=False)
    if reduce == "mul":
        return _product(exact, x, targets, updates, counts, case)
    # n additions in any order are off by at most n * eps / 2 * sum|terms|.
    size = _folded(np.add, np.abs(x), targets, np.abs(updates))
    stored = np.where(counts > 1, counts / 2 * size, 0)
    if case.classes.get("values") == "integers":
        stored = np.where(size <= 2.0**case.dtype.precision, 0, stored)
    overflows = (counts > 1) & (_finite_sum(x, targets, updates) > case.dtype.max / 2)
    return Near(exact, stored=stored, free=overflows, signed_zero=False)


def _last_update(x: Any, targets: Array, updates: Any) -> Any:
    source = np.zeros(x.size, np.int64)
    source[targets] = np.arange(targets.size)
    return updates[source.reshape(x.shape)] if targets.size else x


def _finite_sum(x: Any, targets: Array, updates: Any) -> Any:
    start, terms = (np.where(np.isfinite(each), np.abs(each), 0) for each in (x, updates))
    return _folded(np.add, start, targets, terms)


def _product(
    exact: Any, x: Any, targets: Array, updates: Any, counts: Array, case: Context
) -> Near:
    """Unspecified where some order of the factors leaves the range of normal numbers."""
    start, factors = (np.where(np.isfinite(y) & (y != 0), np.abs(y), 1) for y in (x, updates))
    high, low = (
        _folded(np.multiply, pick(start, 1), targets, pick(factors, 1))
        for pick in (np.maximum, np.minimum)
    )
    free = (counts > 1) & ((high > case.dtype.max / 2) | (low < 2 * case.dtype.smallest_normal))
    stored = np.where(counts > 1, counts / 2 * np.abs(exact), 0)
    return Near(exact, stored=stored, free=free, signed_zero=False)
