"""What a recording keeps of a tensor's values: enough to make valid ones, and no data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Array

#: Up to this many integers in a row are likely a shape, axes or offsets.
_FEW = 8
#: An attention mask adds a number below this to what must not be seen.
_MASKING = -9000


def summary(values: Array) -> dict[str, Any]:
    if values.size == 0:
        return {}
    if values.dtype.kind == "b":
        return {"true": int(np.count_nonzero(values))}
    if values.dtype.kind in "iu":
        return _of_integers(values)
    return _of_floats(np.stack([values.real, values.imag]) if values.dtype.kind == "c" else values)


def whole(values: Array) -> dict[str, Any]:
    parts = np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values
    return {"values": [*map(number, parts.ravel().tolist())]}


def number(value: Any) -> Any:
    """JSON has no infinity or NaN."""
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _of_integers(values: Array) -> dict[str, Any]:
    if values.size <= _FEW and values.ndim <= 1:
        return whole(values)
    found: dict[str, Any] = {}
    low, flat = int(values.min()), values.ravel()
    if low < 0 and np.all((flat == low) | (flat >= 0)) and flat.max() >= 0:  # an ignored label
        found["masked"], flat = _masked(low, flat == low), flat[flat != low]
    elif values.ndim and values.shape[-1] > 1 and np.all(values[..., 1:] >= values[..., :-1]):
        found["sorted"] = True
    low, high = int(flat.min()), int(flat.max())
    if flat.size <= high - low + 1 and np.unique(flat).size == flat.size:
        found["distinct"] = True
    return {"range": [low, high], **found}


def _of_floats(values: Array) -> dict[str, Any]:
    found: dict[str, Any] = {}
    low, high = float(values.min()), float(values.max())
    if low < _MASKING <= high and not np.any((values > low) & (values < _MASKING)):
        found["masked"], values = _masked(low, values == low), values[values != low]
        low = float(values.min())
    if not math.isfinite(high - low):
        values = values[np.isfinite(values)]
        if not values.size:
            return found
        low, high = float(values.min()), float(values.max())
    return {"range": [_two_digits(low), _two_digits(high)], **found}


def _masked(value: float, where: Array) -> list[Any]:
    return [number(value), _two_digits(float(where.mean()))]


def _two_digits(value: float) -> float:
    """Towards zero, so that it stays within the dtype."""
    mantissa, _, exponent = f"{value:.9e}".partition("e")
    return float(f"{mantissa[:-8]}e{exponent}")
