"""The suite's names for Paddle's dtypes."""

from __future__ import annotations

from typing import Any

#: As the older of Paddle's two enums spells them.
_OLD_NAMES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


def dtype_name(dtype: Any) -> str:
    return _OLD_NAMES.get(dtype.name.lower(), dtype.name.lower())
