"""Times calls on the device."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.messages import Request, Unsupported
from kernelgate_conformance.device.operands import Operands
from kernelgate_conformance.device.tables import resolve

_WARM_UP_CALLS = 3
_SAMPLE_SECONDS = 0.002


def measure(executor: Executor, requests: list[Request], rounds: int) -> list[list[float]]:
    """Seconds per call in each round, for the control and then each request.

    A round times each once, starting from another each time, so that a disturbance is shared
    out and does not land on one op.
    """
    calls = [_control, *(_prepared(executor, request) for request in requests)]
    repeats = [_warmed_up(call) for call in calls]
    timed = [number for number, count in enumerate(repeats) if count]
    samples: list[list[float]] = [[] for _ in calls]
    gc.disable()
    try:
        for round_ in range(rounds):
            for step in range(len(timed)):
                number = timed[(step + round_) % len(timed)]
                calls[number]()  # the op before it has emptied the caches
                samples[number].append(_seconds(calls[number], repeats[number]))
    finally:
        gc.enable()
    return samples


def _control() -> int:
    return sum(range(5000))


def _prepared(executor: Executor, request: Request) -> Callable[[], Any]:
    adapter = executor.adapter
    args, attrs = Operands(adapter).place((request.args, request.attrs))
    call = partial(resolve(executor.targets(request)[0]), *args, **attrs)
    return lambda: adapter.synchronize(call())


def _warmed_up(call: Callable[[], Any]) -> int:
    """How many calls make one sample. None do where the call would run no kernel."""
    try:
        fastest = min(_seconds(call, 1) for _ in range(_WARM_UP_CALLS))
    except Unsupported:
        return 0
    return max(1, round(_SAMPLE_SECONDS / fastest))


def _seconds(call: Callable[[], Any], repeats: int) -> float:
    """The median call, since one that loses its core for a moment would spoil a mean."""
    marks = [time.perf_counter()]
    for _ in range(repeats):
        call()
        marks.append(time.perf_counter())
    return max(float(np.median(np.diff(marks))), 1e-9)
