"""MLX on the CPU or the GPU."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import mlx.core as mx
import numpy as np

from kernelgate_conformance.device.adapter import ALL_DTYPES, Adapter
from kernelgate_conformance.device.messages import Array, NoSuchDevice

_NO_DTYPE = re.compile(
    r"not supported (for|on)|only supports? float|Unsupported (d?type|data type)|NYI"
    r"|not yet (support|implemented)",
    re.IGNORECASE,
)


class Backend(Adapter):
    tables: tuple[str, ...] = ("kernelgate_conformance.device.frameworks.mlx",)
    index_dtypes: tuple[str, ...] = ("uint32", "int32", "int64")
    longest_axis = 2**31 - 1
    has_views = True
    has_reversed_views = True
    has_strided_views = True
    fallback_detection = "an op with no kernel for the stream's device raises"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        present = [name for name in ("cpu", "gpu") if mx.is_available(mx.Device(getattr(mx, name)))]
        if device not in present:
            raise NoSuchDevice(f"no device {device!r}; present: {', '.join(present)}")
        mx.set_default_device(getattr(mx, device))
        lacks = ("complex128",) if device == "cpu" else ("complex128", "float64")
        self.dtypes = tuple(name for name in ALL_DTYPES if name not in lacks)
        if device == "gpu":
            self.relaxations = ("flush-to-zero",)
        self.compiles = "MLX_DISABLE_COMPILE" not in os.environ

    def configure(self, settings: dict[str, Any]) -> None:
        if "compile" in settings:
            self.compiles = settings["compile"]
            (mx.enable_compile if self.compiles else mx.disable_compile)()

    def versions(self) -> dict[str, str]:
        return {"mlx": mx.__version__, "compile": "on" if self.compiles else "off"}

    def dtype(self, name: str) -> Any:
        return mx.bool_ if name == "bool" else getattr(mx, name)

    def upload(self, data: Array, dtype: str) -> Any:
        if dtype == "bfloat16":
            return mx.array(data).view(mx.bfloat16)
        return mx.array(data, dtype=self.dtype(dtype))

    def download(self, tensor: Any) -> tuple[Array, str]:
        dtype = str(tensor.dtype).replace("mlx.core.", "")
        # An error raised while NumPy reads the buffer would abort the process.
        mx.eval(tensor)
        if dtype == "bfloat16":
            tensor = tensor.view(mx.uint16)
        return np.array(tensor, order="C"), dtype

    def view(self, buffer: Any, step: str, argument: Any) -> Any:
        if step == "index":
            return buffer[argument]
        if step == "strides":
            return mx.as_strided(buffer, *argument)
        return (mx.transpose if step == "permute" else mx.broadcast_to)(buffer, argument)

    def seed(self, seed: int) -> None:
        mx.random.seed(seed)

    def synchronize(self, outputs: Any) -> None:
        mx.eval(outputs)

    def classify(self, error: Exception, retry: Callable[[], Any]) -> str:
        return "unsupported" if _NO_DTYPE.search(str(error)) else super().classify(error, retry)
