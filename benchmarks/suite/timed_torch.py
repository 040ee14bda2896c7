"""The PyTorch backend with a stopwatch on its kernels, for `suite_speed.py`."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch._dynamo  # noqa: F401 - the first optimizer step imports it, which is no kernel's time

from kernelgate_conformance.device import executor, tables
from kernelgate_conformance.device.frameworks.torch import adapter

SECONDS: Counter[str] = Counter()


def _timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        started = time.process_time()
        try:
            return function(*args, **kwargs)
        finally:
            SECONDS[name] += time.process_time() - started

    return call


class Backend(adapter.Backend):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        executor.resolve = lambda target: _timed("kernels", tables.resolve(target))
        self.upload, self.peek = _timed("copies", self.upload), _timed("copies", self.peek)

    def release(self) -> None:
        """Called between ops, so the last op's time is left out."""
        totals = {**SECONDS, "device": time.process_time()}
        Path(os.environ["TIMED_TORCH_FILE"]).write_text(json.dumps(totals))
