"""Answers requests with one backend."""

from __future__ import annotations

import math
import os
import platform
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.execute import Execution
from kernelgate_conformance.device.messages import (
    LEFT_UNUSABLE,
    Declaration,
    FellBack,
    Kernel,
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

_EXHAUSTED = re.compile("out of memory|resource.?exhausted|MemoryError", re.IGNORECASE)
_FALLS_BACK = "`{}` falls back to the CPU"

# Two inputs, the output and its copy, and room for a temporary of four bytes an element.
_BYTES_PER_PADDING = 8


def _needs(size: int) -> str:
    return f"needs {math.ceil(size / 2**30)} GiB of memory"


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

    def __init__(self, adapter: Adapter, traced: bool = False) -> None:
        """A tracer may take over the process's stderr, so there is one only if asked for."""
        self.adapter, self.tracer = adapter, adapter.tracer() if traced else None
        if self.tracer is None:
            adapter.forbid_fallback()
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
            kernel_evidence=self.tracer.evidence if self.tracer else None,
            helpers=self.tables.helpers,
            tracer_environment={} if self.tracer or not traced else adapter.tracer_environment(),
        )
        self._kernels: dict[Kernel, None] = {}
        self._probe: Request | None = None
        self._probe_size = math.inf
        self._last_op: str | None = None

    def answer(self, request: Request) -> Response:
        if self._last_op not in (None, request.op):
            self.adapter.release()
        self._last_op = request.op
        response = self._traced_answer(request)
        undecided = request.view_kernels is None and response.status == "ok"
        if undecided and self._only_views(response.kernels or ()):
            hidden = self._traced_answer(request.without_views())
            if hidden.status == "crashed":
                return hidden
            response.hidden = hidden if hidden.status in ("ok", "raised") else None
        return response

    def _only_views(self, kernels: Sequence[Kernel]) -> bool:
        """An op that merely uses views is left alone, or one wrong kernel would fail many ops."""
        if not any(kernel.hides for kernel in kernels):
            return False
        helpers = self.tables.helpers
        return all(x.hides or x.origin != "own" or x.name in helpers for x in kernels)

    def _traced_answer(self, request: Request) -> Response:
        if self.tracer:
            self.tracer.new_case()
        self._kernels = {}
        response = self._answer(request)
        if self._traces(request) and response.status != "unsupported":
            response.kernels = (*self._kernels, *self.unlogged(request.op))
        return response

    def unlogged(self, op: str) -> list[Kernel]:
        """The kernel that this op's call is bound to run, though no tracer is told."""
        return [Kernel(self.tables.unlogged[op], "", "own")] if op in self.tables.unlogged else []

    def _traces(self, request: Request) -> bool:
        """Compilers and static programs choose their kernels out of a tracer's sight."""
        return self.tracer is not None and request.mode in (None, "gradient", "second-gradient")

    def _watch(self, call: Callable[[], Any]) -> Any:
        assert self.tracer is not None
        self.tracer.start()
        try:
            return call()
        finally:
            kernels = self.tracer.stop()
            self._kernels.update(dict.fromkeys(kernels))
            # Also in place of an error, which is then the CPU kernel's.
            for kernel in kernels:
                if kernel.origin == "cpu":
                    raise FellBack(_FALLS_BACK.format(kernel.name))

    def _answer(self, request: Request) -> Response:
        try:
            response = self._execute(request, watched=self._traces(request))
        except FellBack as fallback:
            return Response("fallback", str(fallback))
        except Unsupported as error:
            return Response("unsupported", str(error))
        except Exception as error:
            if kernel := self.adapter.missing_kernel(error):
                return Response("fallback", _FALLS_BACK.format(kernel))
            message = " ".join(f"{type(error).__name__}: {error}".split())[:600]
            if request.memory >> 30 and _EXHAUSTED.search(message):  # the card's, not the host's
                return Response("unsupported", _needs(request.memory))
            status = self.adapter.classify(error, lambda: self._execute(request))
            if status == "raised" and (_STICKY.search(message) or self._poisoned()):
                return Response("crashed", f"{LEFT_UNUSABLE} by {message}")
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
        call = tables.calls.get(request.target or op, request.target)
        if call is None:
            raise Unsupported(f"this backend has no call for {op}")
        if request.mode and request.mode not in tables.modes:
            raise Unsupported(f"this backend has no {request.mode} mode")
        if op in tables.lacks and not request.target:
            first = next((x for x in leaves(request.args) if isinstance(x, Tensor)), None)
            if first and first.dtype in tables.lacks[op].split():
                raise Unsupported(f"this framework does not define {op} for {first.dtype}")
        second = tables.inplace.get(op) if request.form == "inplace" else None
        if request.form == "out" and op in tables.out:
            second = call
        return call, second, tables.modes.get(request.mode or "")

    def _execute(self, request: Request, watched: bool = False) -> Response:
        call, second, mode = self.targets(request)
        if request.padding > self.adapter.longest_axis:
            raise Unsupported(f"an axis holds at most {self.adapter.longest_axis} elements")
        needed = request.memory + _BYTES_PER_PADDING * request.padding
        if needed >> 28 and _free_bytes() < needed:
            raise Unsupported(_needs(needed))
        others = [resolve(target) if target else None for target in (second, mode)]
        execution = Execution(self.adapter, request, resolve(call), others[0], others[1])
        if watched:
            execution.watch = self._watch
        with np.errstate(all="ignore"):
            return execution.run()

    def _poisoned(self) -> bool:
        """Whether a call that worked a moment ago has stopped working."""
        if self._probe is None:
            return False
        try:
            self._execute(self._probe)
        except Exception:
            return True
        return False
