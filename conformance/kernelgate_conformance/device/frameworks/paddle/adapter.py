"""Paddle on its built-in devices and on any custom device."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.adapter import ALL_DTYPES, LOOPBACK, Adapter
from kernelgate_conformance.device.frameworks.paddle.registry import by_place, is_custom, place_of
from kernelgate_conformance.device.frameworks.paddle.tracing import LOG_ENVIRONMENT, open_log
from kernelgate_conformance.device.messages import Array, NoSuchDevice
from kernelgate_conformance.device.tracing import Tracer

_NO_KERNEL = re.compile(r"kernel .*(is not|not been) registered|fail to fallback to CPU", re.DOTALL)
_MISSING = re.compile(r"with key \(\w+, [^,]+, (\w+)\) of kernel `(\w+)` is not registered\.")
_NO_DTYPE = re.compile(
    r"The data type of .* must be|Unsupported (data ?type|dtype)|support following DataTypes",
    re.DOTALL,
)
_FALLBACK, _VIEWS = "FLAGS_enable_api_kernel_fallback", "FLAGS_use_stride_kernel"

#: Documented departures from IEEE 754, which no device can be asked for.
_RELAXATIONS = {
    "gpu": ("tf32",),
    "metax_gpu": ("tf32",),
    "xpu": ("tf32", "int16"),
    "mps": ("flush-to-zero",),
}


def present_devices() -> list[str]:
    """Only a hint: many builds list their plugins and leave out their own device."""
    found = [*paddle.device.get_available_device(), *paddle.device.get_available_custom_device()]
    return list(dict.fromkeys(["cpu", *(name for name in found if not name.startswith("cpu"))]))


class Backend(Adapter):
    tables: tuple[str, ...] = ("kernelgate_conformance.device.frameworks.paddle",)
    has_views = True
    has_reversed_views = True
    has_strided_views = True
    fallback_detection = "none to detect on the CPU"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.survives_fork, self.kind = device == "cpu", device.partition(":")[0]
        try:
            self.place = paddle.set_device(device)
            self.upload(np.zeros(1, np.float32), "float32")
        except Exception as error:
            present, why = ", ".join(present_devices()), " ".join(str(error).split())[:300]
            raise NoSuchDevice(f"no device {device!r}; present: {present} ({why})") from None
        if device == "cpu":
            return
        self.dtypes = tuple(filter(self.holds, ALL_DTYPES))
        self.relaxations = _RELAXATIONS.get(self.kind, ())
        self.has_views = self.views_work()
        # With the flag off, a list of ops that fall back is ignored, and kernels run that never
        # do in production. Elsewhere it keeps the CPU's own defects out of the device's run.
        self.has_op_list = self.kind == "xpu" or bool(os.environ.get("CUSTOM_DEVICE_BLACK_LIST"))
        if self.has_op_list:
            self.fallback_detection = "Paddle's log names each kernel that falls back"
        else:
            paddle.set_flags({_FALLBACK: False})
            self.fallback_detection = f"a missing kernel raises, with {_FALLBACK} off"

    @classmethod
    def opens_in_fork(cls, device: str) -> bool:
        by_place()  # read once, for every fork
        return is_custom(device)

    def tracer(self) -> Tracer | None:
        return open_log(self.device)

    def tracer_environment(self) -> dict[str, str]:
        return LOG_ENVIRONMENT

    def forbid_fallback(self) -> None:
        if self.device != "cpu" and self.has_op_list:
            self.fallback_detection = "cannot know: a list sends ops to the CPU with no error"

    def missing_kernel(self, error: Exception) -> str | None:
        found = _MISSING.search(str(error))
        if not found or self.device == "cpu":
            return None
        return found[2] if found[1] in by_place()["cpu", False].get(found[2], ()) else None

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
        """Settings are Paddle's flags, or functions of its core such as `set_cudnn_switch`."""
        for name, value in settings.items():
            if name.startswith("FLAGS_"):
                paddle.set_flags({name: value})
            else:
                getattr(paddle.base.core, name)(value)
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
        if step == "strides":
            return paddle.as_strided(buffer, list(argument[0]), argument[1])
        if step == "permute":
            return paddle.transpose(buffer, list(argument))
        strides = [0 if n == 1 else buffer.strides[i] for i, n in enumerate(buffer.shape)]
        return paddle.as_strided(buffer, list(argument), strides)

    def cards(self) -> int:
        if self.kind == "cpu":
            return sys.maxsize
        if is_custom(self.kind):
            return int(paddle.base.core.get_custom_device_count(self.kind))
        counts = {"gpu": "get_cuda_device_count", "xpu": "get_xpu_device_count"}
        return int(getattr(paddle.base.core, counts[self.kind])()) if self.kind in counts else 1

    def join(self, rank: int, ranks: int, folder: str, port: int) -> None:
        """Sets what Paddle's launcher would. Only the first endpoint is listened on."""
        endpoints = [f"127.0.0.1:{port + each}" for each in range(ranks)]
        library = {"cpu": "gloo", "gpu": "nccl", "xpu": "bkcl"}.get(self.kind, "xccl")
        os.environ.update(
            PADDLE_TRAINER_ID=str(rank),
            PADDLE_TRAINERS_NUM=str(ranks),
            PADDLE_MASTER=endpoints[0],
            PADDLE_CURRENT_ENDPOINT=endpoints[rank],
            PADDLE_TRAINER_ENDPOINTS=",".join(endpoints),
            PADDLE_DISTRI_BACKEND=library,
        )
        if self.kind == "cpu":
            os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK)
        else:
            os.environ[f"FLAGS_selected_{self.kind}s"] = str(rank)
        paddle.distributed.init_parallel_env()

    def seed(self, seed: int) -> None:
        paddle.seed(seed)

    def synchronize(self, outputs: Any) -> None:
        # MPS has finished when a call returns, and its build's `synchronize` raises.
        if self.kind not in ("cpu", "mps"):
            paddle.device.synchronize()

    def classify(self, error: Exception, retry: Callable[[], Any]) -> str:
        text = str(error)
        return "unsupported" if _NO_KERNEL.search(text) or _NO_DTYPE.search(text) else "raised"
