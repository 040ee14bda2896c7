"""Which kernels ran, from the profiler's record of the dispatcher.

A dispatch mode would say the same, but composite ops take other paths while one is active.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import torch

from kernelgate_conformance.device.messages import Kernel
from kernelgate_conformance.device.tracing import Tracer

#: Every boxed fallback begins by moving the op's tensors with this.
_TO_CPU = "aten::_to_cpu"
_BACKWARD = "autograd::engine::evaluate_function"


class Profile(Tracer):
    evidence = "PyTorch's profiler, for the ops that have a kernel under the device's dispatch key"

    def __init__(self, kind: str) -> None:
        self.key = torch._C._dispatch_key_for_device(kind)
        # The older profiler starts and stops in microseconds, where Kineto takes milliseconds.
        self._config = torch.autograd.ProfilerConfig(
            torch.autograd.ProfilerState.CPU, *[False] * 5, torch._C._profiler._ExperimentalConfig()
        )
        if hasattr(torch._C, "_set_print_stack_traces_on_fatal_signal"):
            torch._C._set_print_stack_traces_on_fatal_signal(True)

    def registered(self) -> dict[str, list[str]]:
        return {_short(name): [] for name in sorted(_registered(self.key))}

    def start(self) -> None:
        torch.autograd._enable_profiler_legacy(self._config)

    def stop(self) -> Sequence[Kernel]:
        threads = torch.autograd._disable_profiler_legacy()
        return [
            kernel
            for events in threads
            for kernel in _kernels(self.key, tuple([event.name() for event in events]))
        ]


def _short(name: str) -> str:
    return name.removeprefix("aten::")


@functools.cache
def _registered(key: str) -> frozenset[str]:
    """Without their overloads, which the profiler does not record."""
    names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    return frozenset(name.partition(".")[0] for name in names)


@functools.lru_cache(1 << 12)
def _kernels(key: str, events: tuple[str, ...]) -> Sequence[Kernel]:
    """An op's name opens its range, and an empty name closes the innermost."""
    found: list[Kernel] = []
    inside: list[str] = []
    backward = False
    for name in events:
        if not name:
            del inside[-1:]
        elif not name.startswith("__"):
            backward = backward or name.startswith(_BACKWARD)
            if name == _TO_CPU and inside:
                caller = _short(inside[-1])
                found = [kernel for kernel in found if kernel.name != caller]
                found.append(Kernel(caller, "", "cpu", backward))
            elif name in _registered(key):
                found.append(Kernel(_short(name), "", "own", backward))
            inside.append(name)
    return tuple(dict.fromkeys(found))
