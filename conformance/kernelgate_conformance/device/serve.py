"""The child process's loop: load the backend, then answer batches until the host hangs up."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import os
import pickle
import sys
import traceback
import warnings
from collections import deque
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from kernelgate_conformance.device import wire
from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.isolation import (
    die_with_parent,
    report_fatal_signals,
    supervise,
    works_in_fork,
)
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


def _start(factory: Callable[[str], Adapter], opening: dict[str, Any]) -> Executor:
    adapter = factory(opening["device"])
    adapter.configure(opening["settings"])
    executor = Executor(adapter, opening["traced"])
    wire.keep_freed_memory()
    report_fatal_signals()
    return executor


def _opens_in_fork(factory: Any, opening: dict[str, Any]) -> bool:
    def attempt() -> None:
        adapter = factory(opening["device"])
        tensor = adapter.upload(np.ones(1, np.float32), "float32")
        adapter.synchronize(tensor)
        adapter.download(tensor)

    # An entry point may name any function that returns an adapter.
    offers = isinstance(factory, type) and factory.opens_in_fork(opening["device"])  # type: ignore[attr-defined]
    return offers and works_in_fork(attempt)


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    def send(message: Any) -> None:
        answers.write(wire.encode(message))
        answers.flush()

    def report_death(returncode: int) -> None:
        send(Died(returncode))
        wire.skip_to_resume(requests)

    def work(first: bool) -> None:
        opened = executor or _start(factory, opening)
        if first:
            send(opened.declaration)
        _answer(opened, requests, send)

    warnings.simplefilter("ignore")
    answers.write(wire.GREETING)
    answers.flush()  # or the supervisor and its fork would each send it
    opening = wire.receive(requests)
    if opening["die_with_parent"]:
        die_with_parent()
    forks = sys.platform == "linux" and os.environ.get("KERNELGATE_FORK") != "off"
    try:
        factory = load_adapter(opening["adapter"], opening["location"])
        gc.freeze()  # or each collection would walk all that the framework imported
        executor = None if forks and _opens_in_fork(factory, opening) else _start(factory, opening)
    except (NoSuchDevice, ModuleNotFoundError) as error:
        return send(str(error))
    except Exception:
        return send(traceback.format_exc(limit=-3))
    if executor is None or (forks and executor.adapter.survives_fork):
        return supervise(work, report_death)
    return work(True)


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
