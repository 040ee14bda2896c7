"""Records a framework's own examples, in a process that is then thrown away."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelgate_conformance.device.calls.recorder import Recorder
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.tables import resolve

#: Of one function in one example, which may be a training loop.
_MOST_ALIKE = 8


def record(executor: Executor, folder: str, done: Sequence[str]) -> None:
    """Appends to `calls` and `begun` in the folder, so that a crash costs only one example."""
    os.chdir(folder)
    modes, alike = executor.tables.modes, {}  # type: ignore[var-annotated]
    with Path("calls").open("a", buffering=1) as calls, Path("begun").open("a", buffering=1) as log:

        def write(line: dict[str, Any]) -> None:
            key = recorder.source, line["function"]
            alike[key] = alike.get(key, 0) + 1
            if alike[key] <= _MOST_ALIKE:
                calls.write(json.dumps(line) + "\n")

        recorder = Recorder(resolve(modes["recorded tensors"])(), write, keeps_values=True)
        for name, run in resolve(modes["examples"])(recorder):
            if name not in done:
                log.write(name + "\n")
                recorder.source = f"the example of {name}"
                run()
