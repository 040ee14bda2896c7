"""Paddle's kernel registry."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import paddle
from kernelgate_conformance.device.tables import Calls

# These feed a program, or hold the attributes of its ops.
_ON_HOST = ("data", "fetch", "full", "full_int_array")
#: Libraries whose kernels run on a device, and are registered under their own name.
_LIBRARIES = {"gpudnn": "gpu", "kps": "xpu"}


@functools.cache
def registry(device: str) -> list[dict[str, list[str]]]:
    """By the names that kernels are registered under: `maximum`, not `elementwise_max`."""
    found: dict[str, dict[str, list[str]]] = {}
    for name, keys in paddle.base.core._get_registered_phi_kernels("all").items():
        for place, *_, dtype in (key.strip("()").lower().split(", ") for key in keys):
            found.setdefault(_LIBRARIES.get(place, place), {}).setdefault(name, []).append(dtype)
    return [found.get(place, {}) for place in ("cpu", device.partition(":")[0].lower())]


def refuse_fallback(needed: Iterable[tuple[str, str | None]]) -> None:
    """Raises as dynamic mode would for a kernel that only the CPU has, in a dtype or in any.

    A program ignores the flag that forbids fallback.
    """
    device, flag = paddle.get_device(), "FLAGS_enable_api_kernel_fallback"
    if device == "cpu" or paddle.get_flags(flag)[flag]:
        return
    on_cpu, on_device = registry(device)
    for name, dtype in needed:
        lacks_dtype = dtype in on_cpu.get(name, ()) and dtype not in on_device.get(name, ())
        if name in on_cpu and name not in _ON_HOST and (lacks_dtype or name not in on_device):
            raise RuntimeError(f"The kernel `{name}` is not registered for {device}")


MODES: Calls = {"registry": registry}
