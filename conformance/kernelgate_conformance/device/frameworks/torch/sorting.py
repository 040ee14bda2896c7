"""Sorting and search."""

from __future__ import annotations

from typing import Any

import torch

from kernelgate_conformance.device.attributes import constant
from kernelgate_conformance.device.tables import Calls, named


def _unique(x: Any, axis: Any, details: bool) -> Any:
    found = torch.unique(x, return_inverse=details, return_counts=details, dim=axis)
    return (found[0], found[1].reshape(-1), found[2]) if details else found


def _unique_consecutive(x: Any, axis: Any, details: bool) -> Any:
    found = torch.unique_consecutive(x, details, details, axis)
    return (found[0], found[1].flatten(), found[2]) if details else found


CALLS: Calls = {
    "allclose": lambda x, y, **options: torch.tensor(torch.allclose(x, y, **options)),
    "equal_all": lambda x, y: torch.tensor(torch.equal(x, y)),
    "histogram": lambda x, **bins: torch.histc(x, **bins).long(),
    "isin": "torch.isin",
    **named("torch", "bincount nonzero searchsorted"),
    "argsort": lambda x, axis, **order: torch.argsort(x, dim=axis, **order),
    "kthvalue": lambda x, k, axis, keepdim: tuple(torch.kthvalue(x, k, axis, keepdim)),
    "sort": lambda x, axis, **order: torch.sort(x, dim=axis, **order)[0],
    "topk": lambda x, k, axis, **order: tuple(torch.topk(x, constant(k), axis, **order)),
    "unique": _unique,
    "unique_consecutive": _unique_consecutive,
}
CONVENTIONS = {"unique": {"places": "none"}}
