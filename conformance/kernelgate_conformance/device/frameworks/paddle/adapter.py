"""Paddle on its built-in devices and on any custom device."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.adapter import ALL_DTYPES, Adapter
from kernelgate_conformance.device.messages import Array, NoSuchDevice

_NO_KERNEL = re.compile(r"kernel .*(is not|not been) registered|fail to fallback to CPU", re.DOTALL)
_NO_DTYPE = re.compile(r"The data type of .* must be|Unsupported (data ?type|dtype)", re.DOTALL)

#: By device: the dtypes that its hardware lacks, and its documented departures from IEEE 754.
_DECLARED: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "gpu": ((), ("tf32",)),
    "metax_gpu": ((), ("tf32",)),
    "xpu": (("float64", "complex128"), ("tf32",)),
    "mps": (("float64", "complex128"), ("flush-to-zero",)),
}


def present_devices() -> list[str]:
    found = [*paddle.device.get_available_device(), *paddle.device.get_available_custom_device()]
    return list(dict.fromkeys(["cpu", *(name for name in found if not name.startswith("cpu"))]))


class Backend(Adapter):
    tables: tuple[str, ...] = ("kernelgate_conformance.device.frameworks.paddle",)
    has_views = True
    has_reversed_views = True
    fallback_detection = "none to detect on the CPU"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.survives_fork = device == "cpu"
        if device != "cpu" and not {device, f"{device}:0"} & set(present_devices()):
            raise NoSuchDevice(f"no device {device!r}; present: {', '.join(present_devices())}")
        self.place = paddle.set_device(device)
        lacks, self.relaxations = _DECLARED.get(device.partition(":")[0], ((), ()))
        self.dtypes = tuple(name for name in ALL_DTYPES if name not in lacks)
        if device != "cpu":
            # A result that fell back still names the device as its place, so make it raise.
            self.allow_fallback(False)
            self.fallback_detection = "raises with FLAGS_enable_api_kernel_fallback off, not on"
            self.has_views = self.views_work()

    def allow_fallback(self, allowed: bool) -> None:
        paddle.set_flags({"FLAGS_enable_api_kernel_fallback": allowed})

    def views_work(self) -> bool:
        """A device without kernels for views is given dense tensors, to judge those it has."""
        try:
            buffer = self.upload(np.zeros((2, 4), np.float32), "float32")
            self.view(buffer, "index", (slice(None), slice(1, None, 2))).contiguous()
            self.view(buffer, "permute", (1, 0)).contiguous()
        except Exception:
            return False
        return True

    def configure(self, settings: dict[str, Any]) -> None:
        """Settings are Paddle's flags."""
        paddle.set_flags(settings)

    def versions(self) -> dict[str, str]:
        views = {} if self.has_views else {"views": "none: every layout ran as contiguous"}
        return {"paddle": paddle.__version__, "commit": paddle.version.commit, **views}

    def dtype(self, name: str) -> Any:
        return getattr(paddle, name)

    def upload(self, data: Array, dtype: str) -> Any:
        # Paddle reads uint16 as bfloat16, so no cast kernel is needed.
        return paddle.base.core.eager.Tensor(data, self.place, False, False, "", True)

    def download(self, tensor: Any) -> tuple[Array, str]:
        return tensor.numpy(), str(tensor.dtype).replace("paddle.", "")

    def view(self, buffer: Any, step: str, argument: Any) -> Any:
        if step == "index":
            return buffer[argument]
        if step == "permute":
            return paddle.transpose(buffer, list(argument))
        strides = [0 if n == 1 else buffer.strides[i] for i, n in enumerate(buffer.shape)]
        return paddle.as_strided(buffer, list(argument), strides)

    def seed(self, seed: int) -> None:
        paddle.seed(seed)

    def synchronize(self, outputs: Any) -> None:
        if self.device != "cpu":
            paddle.device.synchronize()

    def classify(self, error: Exception, retry: Callable[[], Any]) -> str:
        if not _NO_KERNEL.search(str(error)):
            return "unsupported" if _NO_DTYPE.search(str(error)) else "raised"
        if self.device == "cpu":
            return "unsupported"
        self.allow_fallback(True)
        try:
            retry()
        except Exception as again:
            return "unsupported" if _NO_KERNEL.search(str(again)) else "fallback"
        finally:
            self.allow_fallback(False)
        return "fallback"
