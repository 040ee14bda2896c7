"""Questions that the host asks about a backend's kernels."""

from __future__ import annotations

from typing import Any

from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.messages import Kernel
from kernelgate_conformance.device.tables import resolve


def kernels(executor: Executor) -> Any:
    """The dtypes of each kernel by name, on the CPU and on the device; or None."""
    read = executor.tables.modes.get("registry")
    return resolve(read)(executor.adapter.device) if read else None


def own_kernels(executor: Executor) -> dict[str, list[str]] | None:
    """Only where it can also say which of them ran."""
    return executor.tracer.registered() if executor.tracer else None


def kernels_before_crash(executor: Executor, stderr: str) -> tuple[Kernel, ...] | None:
    found = executor.tracer.after_crash(stderr) if executor.tracer else None
    return None if found is None else tuple(found)
