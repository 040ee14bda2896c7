"""Which of XPU's registered kernels run on a given chip. The rest fall back to the CPU."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import paddle
from kernelgate_conformance.device.frameworks.paddle.dtypes import dtype_name

_PRIMITIVES = "FLAGS_run_kp_kernel"


def _names(dtypes: Iterable[Any]) -> set[str]:
    return {dtype_name(each) for each in dtypes}


def on_chip(card: int) -> dict[str, list[str]]:
    """A dense kernel must be in the chip's list of ops, and a primitive one in its own list."""
    core = paddle.base.core
    chip, barred = core.get_xpu_device_version(card), os.environ.get("XPU_BLACK_LIST", "")
    primitives = _PRIMITIVES in core.globals() and paddle.get_flags(_PRIMITIVES)[_PRIMITIVES]
    listed: dict[tuple[str, str], set[str]] = {}
    for op, dtypes in core.get_xpu_device_op_list(chip).items():
        # The lists mix kernels' names with older ones, such as `elementwise_add`.
        for name in () if op in barred.split(",") else (op, core._get_phi_kernel_name(op)):
            listed.setdefault(("XPU", name), set()).update(_names(dtypes))
            if primitives:
                found = _names(core.get_xpu_device_op_support_types(op, chip))
                listed.setdefault(("KPS", name), set()).update(found)
    running: dict[str, set[str]] = {}
    for name, keys in core._get_registered_phi_kernels("all").items():
        for backend, layout, dtype in (key.strip("()").split(", ") for key in keys):
            is_view = (backend, layout) == ("XPU", "STRIDED")
            if is_view or dtype.lower() in listed.get((backend, name), ()):
                running.setdefault(name, set()).add(dtype.lower())
    return {name: sorted(dtypes) for name, dtypes in running.items()}
