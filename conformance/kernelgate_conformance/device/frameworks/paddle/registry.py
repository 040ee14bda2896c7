"""Paddle's kernel registry."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import paddle
from kernelgate_conformance.device.frameworks.paddle.xpu import on_chip
from kernelgate_conformance.device.messages import FellBack
from kernelgate_conformance.device.tables import Calls

# These feed a program, or hold the attributes of its ops.
_ON_HOST = ("data", "fetch", "full", "full_int_array")
#: Libraries whose kernels run on a device, and are registered under their own name.
_LIBRARIES = {"gpudnn": "gpu", "kps": "xpu"}


def place_of(backend: str) -> str:
    """A device's type, from its name or from a kernel key's backend."""
    name = backend.partition(":")[0].lower()
    return _LIBRARIES.get(name, name)


@functools.cache
def by_place() -> dict[tuple[str, bool], dict[str, list[str]]]:
    """Each kernel's dtypes, by its place and by whether it takes strided tensors.

    The names are those that kernels are registered under: `maximum`, not `elementwise_max`.
    """
    found: dict[tuple[str, bool], dict[str, list[str]]] = {}
    for name, keys in paddle.base.core._get_registered_phi_kernels("all").items():
        for backend, layout, dtype in (key.strip("()").split(", ") for key in keys):
            kernels = found.setdefault((place_of(backend), layout == "STRIDED"), {})
            kernels.setdefault(name, []).append(dtype.lower())
    return found


def registered(*places: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for (place, _), kernels in by_place().items():
        for name, dtypes in kernels.items() if place in places else ():
            found[name] = sorted({*found.get(name, ()), *dtypes})
    return found


@functools.cache
def registry(device: str) -> list[dict[str, list[str]]]:
    """The CPU's kernels, and those that the device can run, Paddle's generic ones included."""
    if place_of(device) == "xpu":
        return [registered("cpu"), on_chip(int(device.partition(":")[2] or 0))]
    generic = ["custom"] if is_custom(device) else []
    return [registered("cpu"), registered(place_of(device), *generic)]


def is_custom(device: str) -> bool:
    return device.partition(":")[0] in paddle.device.get_all_custom_device_type()


def refuse_fallback(needed: Iterable[tuple[str, str | None]]) -> None:
    """For a program, which logs no kernel: whether only the CPU has one, in a dtype or in any."""
    device = paddle.get_device()
    if device == "cpu":
        return
    on_cpu, on_device = registry(device)
    for name, dtype in needed:
        lacks_dtype = dtype in on_cpu.get(name, ()) and dtype not in on_device.get(name, ())
        if name in on_cpu and name not in _ON_HOST and (lacks_dtype or name not in on_device):
            raise FellBack(f"`{name}` is not registered for {device}, so it would run on the CPU")


MODES: Calls = {"registry": registry}
