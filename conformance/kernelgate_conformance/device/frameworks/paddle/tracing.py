"""Which kernels ran, from the log that Paddle writes as it chooses each one."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from collections.abc import Sequence

import numpy as np

import paddle
from kernelgate_conformance.device.frameworks.paddle.helpers import HELPERS
from kernelgate_conformance.device.frameworks.paddle.registry import by_place, place_of, registered
from kernelgate_conformance.device.messages import Kernel
from kernelgate_conformance.device.tracing import Tracer

#: The source files that log, and the levels at which they do.
_LEVELS = {
    **dict.fromkeys(("api*", "*backward_api*", "fused_api*"), 6),
    **dict.fromkeys(("kernel_factory", "data_transform"), 3),
}
#: For builds that read the levels only as they start.
LOG_ENVIRONMENT = {"GLOG_vmodule": ",".join(f"{name}={level}" for name, level in _LEVELS.items())}
_EVENT = re.compile(
    rb"\] (?:(\w+) API kernel key: \[(\w+), [^,]+, (\w+)\]"
    rb'|(\w+) kernel: \{"input":\[(?:\s*backend: \w+, +layout: (STRIDED))?'
    rb"|missing \w+ kernel: (\w+)|(Trans2Contiguous))"
)
#: The gradients of these views are scattered into a filled tensor.
_SCATTERING = re.compile(r"(as_strided|diagonal|index_select_strided|(strided_)?slice)_grad")
_STDERR = 2


class Log(Tracer):
    evidence = "Paddle's log of each kernel that it chose"

    def __init__(self, device: str) -> None:
        self.place, self._start = place_of(device), 0
        self._file = _STDERR
        try:
            os.pread(_STDERR, 1, 0)
            os.ftruncate(_STDERR, os.fstat(_STDERR).st_size)
        except OSError:
            # A wrapper has put a pipe there, so the log is diverted while a call runs.
            self._private, self._pipe = tempfile.TemporaryFile(), os.dup(_STDERR)  # noqa: SIM115
            self._file = self._private.fileno()
        if hasattr(paddle.base.core, "set_vlog_level"):
            paddle.base.core.set_vlog_level(_LEVELS)

    def works(self) -> bool:
        """Tried on the CPU, since any of the device's kernels may be broken."""
        tensor = paddle.base.core.eager.Tensor(np.ones(1, np.float32), paddle.CPUPlace())
        self.start()
        paddle.sin(tensor)
        return any(kernel.name == "sin" for kernel in self.stop())

    def registered(self) -> dict[str, list[str]]:
        return registered(self.place)

    def new_case(self) -> None:
        os.ftruncate(self._file, 0)
        os.lseek(self._file, 0, os.SEEK_SET)

    def start(self) -> None:
        if self._file != _STDERR:
            os.dup2(self._file, _STDERR)
        self._start = os.lseek(self._file, 0, os.SEEK_CUR)

    def stop(self) -> Sequence[Kernel]:
        if self._file != _STDERR:
            os.dup2(self._pipe, _STDERR)
        size = os.lseek(self._file, 0, os.SEEK_CUR) - self._start
        return self._kernels_in(os.pread(self._file, size, self._start))

    def after_crash(self, stderr: str) -> Sequence[Kernel] | None:
        return self._kernels_in(stderr.encode()) if self._file == _STDERR else None

    def _kernels_in(self, text: bytes) -> Sequence[Kernel]:
        return _kernels(self.place, tuple(_EVENT.findall(text)))


def open_log(device: str) -> Log | None:
    """A build that is set to write its log to files says nothing."""
    log = Log(device)
    return log if log.works() else None


@functools.lru_cache(1 << 12)
def _kernels(place: str, events: tuple[tuple[bytes, ...], ...]) -> Sequence[Kernel]:
    dense, views = (by_place().get((place, strided), {}) for strided in (False, True))
    found: list[Kernel] = []
    last = Kernel("", "", "")
    for event in events:
        asked, backend, dtype, chosen, strided, missing, made_dense = map(bytes.decode, event)
        if asked:
            origin = "generic" if place_of(backend) != "cpu" or place == "cpu" else "host"
            name = asked.rstrip("_")
            last = Kernel(name, dtype, origin, last.backward or name.endswith("_grad"))
            found.append(last)
        elif chosen and found and found[-1] is last:
            # An API's kernel may have another name: `det` runs `determinant`.
            found[-1:] = _chosen(last._replace(name=chosen), bool(strided), dense, views)
        elif missing:
            if found and found[-1] is last:
                found.pop()
            found.append(Kernel(missing, last.dtype, "cpu", last.backward))
        elif made_dense and "contiguous" in dense:
            found.append(Kernel("contiguous", last.dtype, "own", last.backward))
    return _without_host(found)


def _chosen(
    kernel: Kernel, strided: bool, dense: dict[str, list[str]], views: dict[str, list[str]]
) -> list[Kernel]:
    name, dtype = kernel.name, kernel.dtype
    if kernel.origin == "host":
        return [kernel]
    origin = "own" if dtype in (views if strided else dense).get(name, ()) else "generic"
    hides = strided and dtype in dense.get(name.removesuffix("_strided"), ())
    helpers = ("fill", "strided_copy") if strided and _SCATTERING.fullmatch(name) else ()
    implied = [Kernel(helper, dtype, "implied") for helper in helpers]
    return [kernel._replace(origin=origin, hides=hides), *implied]


def _without_host(kernels: list[Kernel]) -> Sequence[Kernel]:
    """Shapes and scalars are computed on the host by design. A whole result is not."""
    working = [kernel for kernel in kernels if kernel.name not in HELPERS]
    whole = all(kernel.origin == "host" for kernel in working)
    return tuple(
        x._replace(origin="cpu" if whole and x in working else "generic")
        if x.origin == "host"
        else x
        for x in kernels
    )
