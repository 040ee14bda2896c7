"""Writes down each distinct call of a running program, before the call is made."""

from __future__ import annotations

import json
import mmap
import numbers
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from kernelgate_conformance.device.calls import summaries
from kernelgate_conformance.device.messages import Array

FORMAT = 1
MOST_CALLS = 200_000
#: A learning rate changes at each step, so only this many settings of a call's floats are kept.
_FLOAT_SETTINGS = 4
#: An example's tensors are kept whole up to this size, since its values make it valid.
_KEPT_ELEMENTS = 4096
_PLAIN = frozenset({bool, int, str, type(None), type(Ellipsis)})
_OURS = str(Path(__file__).resolve().parents[2]) + os.sep


class Unrecordable(Exception):
    """A call that computes nothing, such as one on tensors that have no values."""


class Tensors:
    """What a recorder must ask of a framework."""

    framework = ""
    tensor_type: type = object
    #: The framework's own folder, and the folders in it that hold models.
    home = ""
    models: tuple[str, ...] = ()

    def signature(self, tensor: Any) -> Any:
        """Hashable and quick: its shape, strides, dtype and whether it needs a gradient."""
        raise NotImplementedError

    def form(self, tensor: Any) -> dict[str, Any]:
        """The same in the recording's words."""
        raise NotImplementedError

    def values(self, tensor: Any) -> Array:
        raise NotImplementedError

    def constant(self, value: Any) -> dict[str, Any] | None:
        """A dtype, a device or the like, in the recording's words."""
        raise NotImplementedError

    def autocast(self) -> str | None:
        """The dtype that mixed precision now casts to."""
        raise NotImplementedError


class Recorder:
    def __init__(
        self,
        tensors: Tensors,
        write: Callable[[dict[str, Any]], None],
        counts: Any = None,
        keeps_values: bool = False,
    ) -> None:
        """`counts` is indexed by the order in which calls were written."""
        self.tensors, self.write, self.keeps_values = tensors, write, keeps_values
        self.restart([0] * MOST_CALLS if counts is None else counts)
        #: Stands for the source line, where the calls are not a program's.
        self.source: str | None = None

    def restart(self, counts: Any) -> None:
        self.counts, self.written = counts, 0
        self._seen: dict[Any, dict[tuple[Any, ...], int]] = {}

    def note(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Never raises: the program must run as it would have."""
        try:
            floats: list[Any] = []
            named = kwargs and (*kwargs, self._key([*kwargs.values()], floats))
            key = name, self._key(args, floats), named or None, self.tensors.autocast()
            settings, setting = self._seen.setdefault(key, {}), tuple(floats)
            if setting not in settings and len(settings) < _FLOAT_SETTINGS:
                settings[setting] = -1
                settings[setting] = self._first_use(name, args, kwargs)
            number = settings[setting] if setting in settings else max(settings.values())
            if number >= 0:
                self.counts[number] += 1
        except Exception:
            return

    def _key(self, value: Any, floats: list[Any]) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, self.tensors.tensor_type):
            return self.tensors.signature(value)
        if isinstance(value, (list, tuple)):
            return tuple([self._key(each, floats) for each in value])
        if isinstance(value, (float, complex, np.floating)):
            floats.append(value if value == value else "nan")
            return float
        if isinstance(value, slice):
            return slice, self._key((value.start, value.stop, value.step), floats)
        if isinstance(value, np.generic):
            return value.item()
        return str(self.tensors.constant(value) or type(value))

    def _first_use(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> int:
        if self.written >= MOST_CALLS:
            raise Unrecordable
        line = {"function": name, "args": self._encoded(list(args))}
        named = {key: self._encoded(x) for key, x in kwargs.items() if key != "name"}
        source = self.source or self._source(sys._getframe(1))
        more = {"kwargs": named, "autocast": self.tensors.autocast(), "source": source}
        self.write({**line, **{key: value for key, value in more.items() if value}})
        self.written += 1
        return self.written - 1

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, self.tensors.tensor_type):
            form, values = self.tensors.form(value), self.tensors.values(value)
            whole = self.keeps_values and 0 < values.size <= _KEPT_ELEMENTS
            with np.errstate(all="ignore"):
                kept = summaries.whole(values) if whole else summaries.summary(values)
            return {"tensor": {**form, **kept}}
        if constant := self.tensors.constant(value):
            return constant
        if isinstance(value, (list, tuple)):
            items = [*map(self._encoded, value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, slice):
            ends = (value.start, value.stop, value.step)
            return {"slice": [None if each is None else int(each) for each in ends]}
        return _scalar(value.item() if isinstance(value, np.generic) else value)

    def _source(self, frame: FrameType | None) -> str | None:
        """The innermost line that is the program's, or a model's."""
        while frame:
            file = frame.f_code.co_filename
            inside = file.startswith((self.tensors.home, _OURS, "<frozen", "<decorator"))
            if not inside or file.startswith(self.tensors.models):
                return f"{_short_path(file)}:{frame.f_lineno}"
            frame = frame.f_back
        return None


def _scalar(value: Any) -> Any:
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, int) else summaries.number(float(value))
    if isinstance(value, complex):
        return {"complex": [summaries.number(value.real), summaries.number(value.imag)]}
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    return {"constant": "..."} if value is Ellipsis else {"object": type(value).__name__}


def _short_path(file: str) -> str:
    """With nothing of this machine in it."""
    path = Path(file)
    if "site-packages" in path.parts:
        return file.rpartition("site-packages" + os.sep)[2]
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name


def into_file(tensors: Tensors, path: str, counts_folder: str) -> Recorder:
    """Lines are appended and counts are mapped to a file, so both outlive a crash."""
    file = os.open(path, os.O_WRONLY | os.O_APPEND)

    def name() -> str:
        return f"{tensors.framework}-{os.getpid()}"

    def counts() -> Any:
        with Path(counts_folder, name()).open("w+b") as mapped:
            mapped.truncate(8 * MOST_CALLS)
            return memoryview(mmap.mmap(mapped.fileno(), 0)).cast("q")

    def write(line: dict[str, Any]) -> None:
        placed = {**line, "counter": [name(), recorder.written]}
        os.write(file, json.dumps(placed, allow_nan=False).encode() + b"\n")

    def after_fork() -> None:
        if Path(counts_folder).is_dir():
            recorder.restart(counts())

    recorder = Recorder(tensors, write, counts())
    os.register_at_fork(after_in_child=after_fork)
    return recorder
