"""What the executor needs from a framework, apart from its ops."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Array
from kernelgate_conformance.device.tracing import Tracer

ALL_DTYPES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


class Adapter:
    """Subclass this for a new framework. The constructor raises NoSuchDevice if it must."""

    #: Modules, or packages of modules, that hold CALLS and the other tables. Later ones win.
    tables: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ALL_DTYPES
    index_dtypes: tuple[str, ...] = ("int64",)
    #: Any of "flush-to-zero", "tf32", "int16" and "fast-math" that the backend documents.
    relaxations: tuple[str, ...] = ()
    fallback_detection = "cannot know"
    #: Whether tensors can be views of one another, and whether with negative strides.
    has_views = False
    has_reversed_views = False
    #: Whether `view` takes the step "strides": a shape, and any strides into a flat buffer.
    has_strided_views = False
    longest_axis = 2**63 - 1
    #: Whether a fork of this process can still call kernels, which makes a crash cheap.
    survives_fork = False

    def __init__(self, device: str) -> None:
        self.device = device

    @classmethod
    def opens_in_fork(cls, device: str) -> bool:
        """Whether to try opening the device only in forks, where a used one may not survive."""
        return False

    def tracer(self) -> Tracer | None:
        """None if the backend cannot know which kernels a call ran."""
        return None

    def tracer_environment(self) -> dict[str, str]:
        """Without a tracer: variables with which to start once more, in the hope of one."""
        return {}

    def forbid_fallback(self) -> None:
        """Without a tracer: makes a missing kernel raise, or says that fallback cannot be seen."""

    def missing_kernel(self, error: Exception) -> str | None:
        """The kernel that this error says the device lacks, if the CPU would stand in for it."""
        return None

    def holds(self, dtype: str) -> bool:
        """Whether the device takes a tensor of this dtype at all."""
        try:
            self.upload(np.zeros(1, "uint16" if dtype == "bfloat16" else dtype), dtype)
        except Exception:
            return False
        return True

    def without_view_kernels(self) -> AbstractContextManager[Any]:
        """Inside it, an op that usually returns a view runs the device's dense kernel."""
        return nullcontext()

    def versions(self) -> dict[str, str]:
        return {}

    def configure(self, settings: dict[str, Any]) -> None:
        """Applies a variant's settings."""
        if settings:
            raise ValueError(f"this backend has no settings, but got {sorted(settings)}")

    def dtype(self, name: str) -> Any:
        return name

    def upload(self, data: Array, dtype: str) -> Any:
        """A copy of `data` on the device. bfloat16 comes and goes as its bits, in uint16."""
        raise NotImplementedError

    def download(self, tensor: Any) -> tuple[Array, str]:
        """A copy of the tensor's values, once they are computed, and the name of its dtype."""
        raise NotImplementedError

    def peek(self, tensor: Any) -> tuple[Array, str]:
        """As `download`, for values that are looked at once, so they need not be a copy."""
        return self.download(tensor)

    def view(self, buffer: Any, step: str, argument: Any) -> Any:
        """A "permute", "expand" or "index" view of `buffer`."""
        raise NotImplementedError

    def cards(self) -> int:
        """How many processes can each have a device of this kind, for a collective."""
        return 1

    def join(self, rank: int, ranks: int, folder: str, port: int) -> None:
        """Returns once all the processes have met, through that folder or that loopback port."""
        raise NotImplementedError

    def seed(self, seed: int) -> None:
        """Seeds the framework's global generator, if it has one."""

    def release(self) -> None:
        """Frees what was compiled for the last op, before the next."""

    def synchronize(self, outputs: Any) -> None:
        """Returns once `outputs` are computed."""

    def classify(self, error: Exception, retry: Callable[[], Any]) -> str:
        """Whether an error means "unsupported", "fallback" or just "raised"."""
        return "unsupported" if isinstance(error, NotImplementedError) else "raised"
