"""Reductions."""

from __future__ import annotations

import torch

from kernelgate_conformance.device.tables import Calls

CALLS: Calls = {
    "all": lambda x, axis, keepdim, **out: torch.all(x, axis, keepdim, **out),
    "any": lambda x, axis, keepdim, **out: torch.any(x, axis, keepdim, **out),
    "max": lambda x, axis, keepdim, **out: torch.amax(x, axis, keepdim, **out),
    "mean": lambda x, axis, keepdim, **out: torch.mean(x, axis, keepdim, **out),
    "min": lambda x, axis, keepdim, **out: torch.amin(x, axis, keepdim, **out),
    "sum": lambda x, axis, keepdim, **out: torch.sum(x, axis, keepdim, **out),
}
OUT = list(CALLS)
