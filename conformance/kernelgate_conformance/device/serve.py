"""The child process's loop: load the backend, then answer batches until the host hangs up."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import importlib.util
import pickle
import sys
import traceback
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any, BinaryIO

from kernelgate_conformance.device import wire
from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.isolation import die_with_parent, supervise
from kernelgate_conformance.device.messages import Batch, Died, NoSuchDevice
from kernelgate_conformance.device.tables import resolve


def load_adapter(reference: str, location: str | None = None) -> Callable[[str], Adapter]:
    """`location` is where the host found the top package, in case it is not installed here."""
    module, _, name = reference.partition(":")
    top = module.partition(".")[0]
    if location and top not in sys.modules and importlib.util.find_spec(top) is None:
        spec = importlib.util.spec_from_file_location(top, location)
        if spec and spec.loader:
            sys.modules[top] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[top])
    factory: Callable[[str], Adapter] = getattr(importlib.import_module(module), name or "Backend")
    return factory


def _start(opening: dict[str, Any]) -> Executor:
    adapter = load_adapter(opening["adapter"], opening["location"])(opening["device"])
    adapter.configure(opening["settings"])
    return Executor(adapter)


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    def send(message: Any) -> None:
        answers.write(wire.encode(message))
        answers.flush()

    def report_death(returncode: int) -> None:
        send(Died(returncode))
        wire.skip_to_resume(requests)

    warnings.simplefilter("ignore")
    answers.write(wire.GREETING)
    opening = wire.receive(requests)
    if opening["die_with_parent"]:
        die_with_parent()
    try:
        executor = _start(opening)
    except (NoSuchDevice, ModuleNotFoundError) as error:
        return send(str(error))
    except Exception:
        return send(traceback.format_exc(limit=-3))
    wire.keep_freed_memory()
    gc.freeze()  # or each collection would walk all that the framework imported
    faulthandler.enable(all_threads=False)
    send(executor.declaration)
    if executor.adapter.survives_fork and sys.platform == "linux":
        return supervise(lambda: _answer(executor, requests, send), report_death)
    return _answer(executor, requests, send)


def _answer(executor: Executor, requests: BinaryIO, send: Callable[[Any], None]) -> None:
    while (message := wire.receive(requests)) is not None:
        if isinstance(message, Batch):
            # The host reads no answer until it has written the whole batch.
            frames = deque(wire.read_frame(requests) for _ in message.known)
            for known in message.known:
                response = executor.answer(pickle.loads(frames.popleft()))
                if known is not None:
                    response.digest = wire.digest(response)
                send(None if known and known == response.digest else response)
            continue
        name, arguments = message
        try:
            send((True, resolve(name)(executor, *arguments)))
        except Exception as error:
            send((False, f"{type(error).__name__}: {error}"))
