"""JAX, op by op. It has no views, so every layout runs as contiguous."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.messages import Array, NoSuchDevice

_NO_DTYPE = re.compile("does not accept dtype|Unsupported dtype|does not support complex")


def present_devices() -> dict[str, Any]:
    return {f"{each.platform}:{each.id}": each for each in jax.devices("cpu") + jax.devices()}


class Backend(Adapter):
    tables: tuple[str, ...] = ("kernelgate_conformance.device.frameworks.jax",)
    # jnp.argsort and lax.top_k give int32 even with 64-bit types enabled.
    index_dtypes: tuple[str, ...] = ("int64", "int32")
    # XLA flushes subnormals on the CPU and the TPU.
    relaxations: tuple[str, ...] = ("flush-to-zero",)
    fallback_detection = "XLA compiles for the chosen device and never falls back"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        # For those who set JAX_COMPILATION_CACHE_DIR: by default it keeps only slow compilations.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        present = present_devices()
        self.place = present.get(device) or present.get(f"{device}:0")
        if self.place is None:
            raise NoSuchDevice(f"no device {device!r}; present: {', '.join(present)}")
        jax.config.update("jax_default_device", self.place)
        if self.place.platform == "gpu":
            self.relaxations = ("flush-to-zero", "tf32")

    def configure(self, settings: dict[str, Any]) -> None:
        """Settings are JAX's configuration options."""
        for name, value in settings.items():
            jax.config.update(name, value)

    def versions(self) -> dict[str, str]:
        return {"jax": jax.__version__, "XLA_FLAGS": os.environ.get("XLA_FLAGS", "")}

    def release(self) -> None:
        jax.clear_caches()

    def dtype(self, name: str) -> Any:
        return jnp.dtype(name)

    def upload(self, data: Array, dtype: str) -> Any:
        return jax.device_put(data.view(jnp.dtype(dtype)).copy())

    def download(self, tensor: Any) -> tuple[Array, str]:
        data = np.array(tensor)
        dtype = data.dtype.name
        return (data.view(np.uint16) if dtype == "bfloat16" else data), dtype

    def synchronize(self, outputs: Any) -> None:
        jax.block_until_ready(outputs)

    def classify(self, error: Exception, retry: Callable[[], Any]) -> str:
        return "unsupported" if _NO_DTYPE.search(str(error)) else super().classify(error, retry)
