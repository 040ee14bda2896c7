"""Lists a backend's registered kernels, where it can."""

from __future__ import annotations

from typing import Any

from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.tables import resolve


def kernels(executor: Executor) -> Any:
    """The dtypes of each kernel by name, on the CPU and on the device; or None."""
    read = executor.tables.modes.get("registry")
    return resolve(read)(executor.adapter.device) if read else None
