"""PyTorch on any of its devices."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from kernelgate_conformance.device.adapter import ALL_DTYPES, LOOPBACK, Adapter
from kernelgate_conformance.device.frameworks.torch.tracing import Profile
from kernelgate_conformance.device.messages import Array, NoSuchDevice
from kernelgate_conformance.device.tracing import Tracer

_NO_KERNEL = re.compile(
    r"not implemented for|not currently implemented for|(is|are) not (yet )?supported"
    r" (for|on) (complex|bool)|does not support (complex|bool)|Unsupported dtype"
    r"|Low precision dtypes not supported",
    re.IGNORECASE,
)


def present_devices() -> list[str]:
    found = torch.accelerator.current_accelerator() if hasattr(torch, "accelerator") else None
    names = {"cuda", "mps", "xpu", found.type if found else "cuda"}
    modules = {name: getattr(torch, name, None) for name in sorted(names)}
    return ["cpu"] + [
        f"{name}:{index}"
        for name, module in modules.items()
        if module is not None
        for index in range(module.device_count())
    ]


class Backend(Adapter):
    tables: tuple[str, ...] = ("kernelgate_conformance.device.frameworks.torch",)
    has_views = True
    has_strided_views = True
    fallback_detection = (
        "a missing kernel raises, or the profiler shows its tensors going to the CPU"
    )

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.survives_fork = device == "cpu"
        self.kind = device.partition(":")[0]
        if device != "cpu" and not {device, f"{device}:0"} & set(present_devices()):
            raise NoSuchDevice(f"no device {device!r}; present: {', '.join(present_devices())}")
        self.place = torch.device(device)
        torch.set_default_device(None if device == "cpu" else self.place)
        self.dtypes = tuple(filter(self.holds, ALL_DTYPES))
        if self.kind == "mps":
            fast = os.environ.get("PYTORCH_MPS_FAST_MATH") == "1"
            self.relaxations = ("flush-to-zero", "fast-math") if fast else ("flush-to-zero",)
        if self.kind == "xpu" and not torch.xpu.get_device_properties(self.place).has_fp64:
            self.dtypes = tuple(x for x in self.dtypes if x not in ("float64", "complex128"))
        self.configure({})

    def tracer(self) -> Tracer | None:
        return Profile(self.kind) if hasattr(torch.autograd, "_enable_profiler_legacy") else None

    def forbid_fallback(self) -> None:
        if self.kind != "cpu":
            self.fallback_detection = "cannot know: a backend may send ops to the CPU with no error"

    def configure(self, settings: dict[str, Any]) -> None:
        """Settings are attributes under `torch`, such as "backends.cudnn.allow_tf32"."""
        for path, value in settings.items():
            *owners, name = path.split(".")
            owner = torch
            for each in owners:
                owner = getattr(owner, each)
            setattr(owner, name, value)
        if self.kind == "cuda":
            tf32 = torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32
            self.relaxations = ("tf32",) if tf32 else ()

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__), "cpu": torch.backends.cpu.get_cpu_capability()}

    def dtype(self, name: str) -> Any:
        return getattr(torch, name)

    def upload(self, data: Array, dtype: str) -> Any:
        if dtype == "bfloat16":
            host = torch.from_numpy(data.view(np.int16)).view(torch.bfloat16)
        else:
            host = torch.from_numpy(data)
        if self.kind == "cpu":
            return host.clone()
        return host.to(self.place, copy=True, memory_format=torch.contiguous_format)

    def download(self, tensor: Any) -> tuple[Array, str]:
        data, dtype = self.peek(tensor)
        return data.copy(), dtype

    def peek(self, tensor: Any) -> tuple[Array, str]:
        if tensor.dtype is torch.bfloat16:
            return tensor.detach().cpu().view(torch.int16).numpy().view(np.uint16), "bfloat16"
        return tensor.numpy(force=True), str(tensor.dtype)[len("torch.") :]

    def view(self, buffer: Any, step: str, argument: Any) -> Any:
        if step == "strides":
            return buffer.as_strided(*argument)
        return buffer[argument] if step == "index" else getattr(buffer, step)(argument)

    def cards(self) -> int:
        return sys.maxsize if self.kind == "cpu" else int(getattr(torch, self.kind).device_count())

    def join(self, rank: int, ranks: int, folder: str, port: int) -> None:
        if self.kind == "cpu":
            os.environ.setdefault("GLOO_SOCKET_IFNAME", LOOPBACK)
        else:
            getattr(torch, self.kind).set_device(self.place)
        library = torch.distributed.get_default_backend_for_device(self.place)
        torch.distributed.init_process_group(
            library, f"file://{folder}/store", rank=rank, world_size=ranks
        )

    def seed(self, seed: int) -> None:
        # The general function records a traceback for each kind of device that is not in use.
        (torch.default_generator.manual_seed if self.kind == "cpu" else torch.manual_seed)(seed)

    def synchronize(self, outputs: Any) -> None:
        if self.kind != "cpu":
            getattr(torch, self.kind).synchronize()

    def classify(self, error: Exception, retry: Callable[[], Any]) -> str:
        if "PYTORCH_ENABLE_MPS_FALLBACK" in str(error):
            return "fallback"
        return "unsupported" if _NO_KERNEL.search(str(error)) else super().classify(error, retry)
