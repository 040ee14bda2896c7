"""The calls that the examples in Paddle's docstrings make."""

from __future__ import annotations

import contextlib
import functools
import inspect
import random
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.calls.recorder import Recorder
from kernelgate_conformance.device.frameworks.paddle import recording
from kernelgate_conformance.device.tables import Calls, resolve

#: Their classes make calls that no function does, such as an optimizer's step.
_CLASSES = (
    *("paddle.nn", "paddle.optimizer", "paddle.amp", "paddle.incubate", "paddle.incubate.nn"),
    *("paddle.incubate.optimizer", "paddle.nn.utils", "paddle.nn.initializer", "paddle.metric"),
    *("paddle.distribution", "paddle.nn.quant", "paddle.quantization", "paddle.vision.ops"),
)
#: Statements that would leave this process, or change how the next example runs.
_PASSED_OVER = re.compile(
    r"enable_static|\.static\.|set_device|set_default|set_flags|to_static|datasets|download"
    r"|pretrained|distributed|fleet|\.(save|load)\b|imwrite|open\(|\.fit\(|DataLoader|set_global"
)


def _documented() -> Iterator[tuple[str, Any]]:
    yield from recording.tensor_functions()
    for namespace in _CLASSES:
        module = resolve(namespace)
        for name in sorted(getattr(module, "__all__", ())):
            found = getattr(module, name)
            yield f"{namespace}.{name}", found
            for method in ("step", "minimize") if inspect.isclass(found) else ():
                yield f"{namespace}.{name}.{method}", vars(found).get(method)


def _statements(docstring: str) -> Iterator[str]:
    """Some docstrings go on with `>>>` in the middle of a bracket."""
    text = ""
    for line in docstring.splitlines():
        if found := re.match(r"\s*(>>>|\.\.\.)(?: |$)(.*)", line):
            code = found[2].partition("# doctest")[0]
            closed = sum(map(text.count, "([{")) <= sum(map(text.count, ")]}"))
            if found[1] == ">>>" and closed and not code.startswith(" "):
                yield text
                text = ""
            text += code + "\n"
    yield text


def _run(name: str, docstring: str) -> None:
    for seed in (paddle.seed, np.random.seed, random.seed):
        seed(0)
    scope: dict[str, Any] = {"paddle": paddle, "print": lambda *_, **__: None}
    for statement in _statements(docstring):
        with contextlib.suppress(Exception):
            if not _PASSED_OVER.search(statement):
                exec(compile(statement, name, "exec"), scope)


def examples(recorder: Recorder) -> list[tuple[str, Callable[[], None]]]:
    docstrings: dict[str, str] = {}
    for name, documented in _documented():
        if documented is not None and ">>>" in (documented.__doc__ or ""):
            docstrings.setdefault(documented.__doc__, name)
    recording.start(recorder)
    return [(name, functools.partial(_run, name, text)) for text, name in docstrings.items()]


MODES: Calls = {"examples": examples, "recorded tensors": recording.Tensors}
