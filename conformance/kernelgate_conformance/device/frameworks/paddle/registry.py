"""Paddle's kernel registry."""

from __future__ import annotations

import re

import paddle

from kernelgate_conformance.device.tables import Calls

_KEY = re.compile(r"data_type\[(.+?)\];.*place\[Place\((\w+)")
_DTYPES = {"float": "float32", "double": "float64", "int": "int32", "complex<float>": "complex64"}


def registry(device: str) -> list[dict[str, list[str]]]:
    found: dict[str, dict[str, list[str]]] = {}
    for name, keys in paddle.base.core._get_all_register_op_kernels("phi").items():
        for dtype, place in (match.groups() for match in map(_KEY.search, keys) if match):
            dtypes = found.setdefault(place, {}).setdefault(name, [])
            dtypes.append(dtype_name(dtype))
    return [found.get(place, {}) for place in ("cpu", device.partition(":")[0])]


def dtype_name(cpp_type: str) -> str:
    name = cpp_type.rpartition("::")[2].removesuffix("_t")
    return _DTYPES.get(name, name.replace("complex<double>", "complex128"))


MODES: Calls = {"registry": registry}
