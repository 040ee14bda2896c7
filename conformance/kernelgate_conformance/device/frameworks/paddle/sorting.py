"""Sorting and search."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls, named


def _nonzero(x: Any) -> Any:
    if x.ndim == 0:
        raise Unsupported("paddle.nonzero takes only tensors with an axis")
    return paddle.nonzero(x)


def _unique(x: Any, axis: Any, details: bool) -> Any:
    found = paddle.unique(x, details, details, details, axis)
    return (*found[:2], found[2].reshape([-1]), found[3]) if details else found


CALLS: Calls = {
    **named("paddle", "allclose equal_all histogram isin"),
    **named("paddle", "argsort bincount kthvalue searchsorted sort topk"),
    "nonzero": _nonzero,
    "unique": _unique,
    "unique_consecutive": lambda x, axis, details: paddle.unique_consecutive(
        x, details, details, axis
    ),
}
CONVENTIONS: dict[str, dict[str, Any]] = {
    "searchsorted": {"infinity_goes_last": True},
    "unique": {"places": "any"},
}
LACKS = {"bincount": "uint8 int8 int16"}
