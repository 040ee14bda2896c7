"""Paddle on its built-in devices and on any custom device."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import paddle
from kernelgate_conformance.device.adapter import ALL_DTYPES, Adapter
from kernelgate_conformance.device.frameworks.paddle.registry import by_place, is_custom, place_of
from kernelgate_conformance.device.frameworks.paddle.tracing import open_log
from kernelgate_conformance.device.messages import Array, NoSuchDevice
from kernelgate_conformance.device.tracing import Tracer

_NO_KERNEL = re.compile(r"kernel .*(is not|not been) registered|fail to fallback to CPU", re.DOTALL)
_NO_DTYPE = re.compile(r"The data type of .* must be|Unsupported (data ?type|dtype)", re.DOTALL)
_FALLBACK, _VIEWS = "FLAGS_enable_api_kernel_fallback", "FLAGS_use_stride_kernel"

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
            self.fallback_detection = f"Paddle's log names each kernel that {_FALLBACK} moved"
            self.has_views = self.views_work()

    @classmethod
    def opens_in_fork(cls, device: str) -> bool:
        by_place()  # read once, for every fork
        return is_custom(device)

    def tracer(self) -> Tracer | None:
        return open_log(self.device)

    def forbid_fallback(self) -> None:
        """A result that fell back still names the device as its place, so make it raise."""
        if self.device != "cpu":
            self.allow_fallback(False)
            self.fallback_detection = (
                "cannot know: XPU sends the ops that its chip lacks to the CPU, with no error"
                if self.device.startswith("xpu")
                else f"raises with {_FALLBACK} off, not on"
            )

    def allow_fallback(self, allowed: bool) -> None:
        paddle.set_flags({_FALLBACK: allowed})

    def views_work(self) -> bool:
        """A device without kernels for views is given dense tensors, to judge those it has."""
        place = place_of(self.device)
        strided = by_place().get(("custom" if is_custom(self.device) else place, True), {})
        return "strided_slice" in strided and "contiguous" in by_place().get((place, False), {})

    @contextlib.contextmanager
    def without_view_kernels(self) -> Iterator[None]:
        """A dense kernel that the device lacks then raises, since the CPU's is of no interest."""
        usual = paddle.get_flags([_VIEWS, _FALLBACK])
        paddle.set_flags(dict.fromkeys(usual, False))
        try:
            yield
        finally:
            paddle.set_flags(usual)

    def configure(self, settings: dict[str, Any]) -> None:
        """Settings are Paddle's flags."""
        paddle.set_flags(settings)
        self.has_views = self.has_views and paddle.get_flags(_VIEWS)[_VIEWS]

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
        if self.device == "cpu" or paddle.get_flags(_FALLBACK)[_FALLBACK]:
            return "unsupported"
        self.allow_fallback(True)
        try:
            retry()
        except Exception as again:
            return "unsupported" if _NO_KERNEL.search(str(again)) else "fallback"
        finally:
            self.allow_fallback(False)
        return "fallback"
