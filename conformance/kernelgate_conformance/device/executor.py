"""Answers requests with one backend."""

from __future__ import annotations

import math
import os
import platform
import re
import sys
from pathlib import Path

import numpy as np

from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.execute import Execution
from kernelgate_conformance.device.messages import (
    Declaration,
    Request,
    Response,
    Tensor,
    Unsupported,
    leaves,
)
from kernelgate_conformance.device.tables import Tables, Target, resolve

# Errors after which a device's runtime refuses all further work.
_STICKY = re.compile(
    "illegal (memory access|address|instruction)|device-side assert|misaligned address"
    "|unspecified launch failure|device.lost|context is destroyed",
    re.IGNORECASE,
)

# Two inputs, the output and its copy, and room for a temporary of four bytes an element.
_BYTES_PER_PADDING = 8


def _free_bytes() -> int:
    page = os.sysconf("SC_PAGE_SIZE")
    if sys.platform != "linux":
        return page * os.sysconf("SC_PHYS_PAGES") // 2
    found = re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())
    free = int(found[1]) * 1024 if found else 0
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else "max"
    return free if text == "max" else min(free, int(text))


class Executor:
    """Runs in the child process. Used directly, it is a device with no isolation."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.tables = Tables(adapter.tables)
        self.declaration = Declaration(
            versions={
                **adapter.versions(),
                "python": platform.python_version(),
                "numpy": np.__version__,
            },
            dtypes=list(adapter.dtypes),
            index_dtypes=list(adapter.index_dtypes),
            relaxations=list(adapter.relaxations),
            fallback_detection=adapter.fallback_detection,
            conventions=self.tables.conventions,
            accepts=self.tables.accepts,
        )
        self._probe: Request | None = None
        self._probe_size = math.inf
        self._last_op: str | None = None

    def answer(self, request: Request) -> Response:
        if self._last_op not in (None, request.op):
            self.adapter.release()
        self._last_op = request.op
        try:
            response = self._execute(request)
        except Unsupported as error:
            return Response("unsupported", str(error))
        except Exception as error:
            message = " ".join(f"{type(error).__name__}: {error}".split())[:600]
            status = self.adapter.classify(error, lambda: self._execute(request))
            if status == "raised" and (_STICKY.search(message) or self._poisoned()):
                return Response("crashed", f"the device was left unusable by {message}")
            return Response(status, message)
        self._note_success(request)
        return response

    def _note_success(self, request: Request) -> None:
        """Keeps the op's smallest call that has elements, as the cheapest test of the device."""
        size = sum(x.data.size for x in request.args if isinstance(x, Tensor)) or math.inf
        if request.padding or request.timeout_factor > 1:
            self._probe = None
        elif self._probe is None or self._probe.op != request.op or size < self._probe_size:
            self._probe, self._probe_size = request, size

    def targets(self, request: Request) -> tuple[Target, Target | None, Target | None]:
        """The call, its in-place or `out=` form if that is asked for, and the mode."""
        tables, op = self.tables, request.op
        call = tables.calls.get(op, request.target)
        if call is None:
            raise Unsupported(f"this backend has no call for {op}")
        if request.mode and request.mode not in tables.modes:
            raise Unsupported(f"this backend has no {request.mode} mode")
        if op in tables.lacks:
            first = next((x for x in leaves(request.args) if isinstance(x, Tensor)), None)
            if first and first.dtype in tables.lacks[op].split():
                raise Unsupported(f"this framework does not define {op} for {first.dtype}")
        second = tables.inplace.get(op) if request.form == "inplace" else None
        if request.form == "out" and op in tables.out:
            second = call
        return call, second, tables.modes.get(request.mode or "")

    def _execute(self, request: Request) -> Response:
        call, second, mode = self.targets(request)
        if request.padding > self.adapter.longest_axis:
            raise Unsupported(f"an axis holds at most {self.adapter.longest_axis} elements")
        if request.padding and _free_bytes() < _BYTES_PER_PADDING * request.padding:
            raise Unsupported(f"needs {_BYTES_PER_PADDING * request.padding >> 30} GiB of memory")
        others = [resolve(target) if target else None for target in (second, mode)]
        with np.errstate(all="ignore"):
            return Execution(self.adapter, request, resolve(call), *others).run()

    def _poisoned(self) -> bool:
        """Whether a call that worked a moment ago has stopped working."""
        if self._probe is None:
            return False
        try:
            self._execute(self._probe)
        except Exception:
            return True
        return False
