"""Reductions and scans."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.tables import Calls


def _prod(x: Any, axis: Any, keepdim: bool) -> Any:
    """torch.prod takes one axis, so several are merged first."""
    if isinstance(axis, int):
        return torch.prod(x, axis, keepdim)
    axes = [each % x.ndim for each in (range(x.ndim) if axis is None else axis)]
    last = list(range(-len(axes), 0))
    found = (
        torch.prod(x) if axis is None else torch.prod(x.movedim(axes, last).flatten(last[0]), -1)
    )
    return (
        found.reshape([1 if i in axes else n for i, n in enumerate(x.shape)]) if keepdim else found
    )


def _count_nonzero(x: Any, axis: Any, keepdim: bool) -> Any:
    found = torch.count_nonzero(x, axis)
    return found.reshape(x.sum(axis, keepdim=True).shape) if keepdim else found


def _median(x: Any, axis: Any, keepdim: bool) -> Any:
    if axis is None:
        return torch.median(x).reshape([1] * x.ndim * keepdim)
    return torch.median(x, axis, keepdim)[0]


def _logsumexp(x: Any, axis: Any, keepdim: bool, **out: Any) -> Any:
    return torch.logsumexp(x, tuple(range(x.ndim)) if axis is None else axis, keepdim, **out)


def _reducer(name: str) -> Any:
    return lambda x, axis, **more: getattr(torch, name)(x, dim=axis, **more)


def _extreme(name: str, x: Any, axis: Any, keepdim: bool) -> Any:
    """The suite's max and min call amax and amin. The whole of a tensor has a third kernel."""
    if axis is None and not keepdim:
        return getattr(torch, name)(x)
    return getattr(torch, f"a{name}")(x, axis, keepdim)


_SAME = """all any argmax argmin mean nanmean nansum std sum var cummax cummin cumprod cumsum
    logcumsumexp"""

CALLS: Calls = {
    "amax": lambda x, axis, keepdim: _extreme("max", x, axis, keepdim),
    "amin": lambda x, axis, keepdim: _extreme("min", x, axis, keepdim),
    "max_with_index": lambda x, axis, keepdim: tuple(torch.max(x, axis, keepdim)),
    "min_with_index": lambda x, axis, keepdim: tuple(torch.min(x, axis, keepdim)),
    "mode": lambda x, axis, keepdim: tuple(torch.mode(x, axis, keepdim)),
    "nanmedian": lambda x, axis, keepdim: torch.nanmedian(x, axis, keepdim)[0],
    "quantile": lambda x, q, axis, **more: torch.quantile(x, q, axis, **more),
    **{name: _reducer(name) for name in _SAME.split()},
    "count_nonzero": _count_nonzero,
    "logsumexp": _logsumexp,
    "max": _reducer("amax"),
    "median": _median,
    "min": _reducer("amin"),
    "prod": _prod,
    "vector_norm": lambda x, axis, p, **more: torch.linalg.vector_norm(x, p, axis, **more),
}
OUT = [name for name in CALLS if name not in ("count_nonzero", "median", "prod")]
CONVENTIONS = {
    "median": {"even": "lower"},
    "all": {"result": {"uint8": "uint8"}},
    "any": {"result": {"uint8": "uint8"}},
}
