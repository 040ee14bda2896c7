"""Sorting and search."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.tables import Calls, named


def _unique(x: Any, axis: Any, details: bool) -> Any:
    found = paddle.unique(x, details, details, details, axis)
    return (*found[:2], found[2].reshape([-1]), found[3]) if details else found


CALLS: Calls = {
    **named("paddle", "argsort bincount kthvalue nonzero searchsorted sort topk"),
    "unique": _unique,
}
# Documented under `right`.
CONVENTIONS = {"searchsorted": {"infinity_goes_last": True}}
