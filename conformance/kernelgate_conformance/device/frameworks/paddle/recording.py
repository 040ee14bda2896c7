"""Sees a Paddle program's calls, by wrapping each tensor function wherever it is bound."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.calls import recorder
from kernelgate_conformance.device.frameworks.paddle.calls import NAMESPACES, tensor_function
from kernelgate_conformance.device.frameworks.paddle.dtypes import dtype_name
from kernelgate_conformance.device.layouts import dense_strides, from_storage
from kernelgate_conformance.device.messages import Array, Unsupported
from kernelgate_conformance.device.tables import resolve

#: They ask about a tensor, and run no kernel.
_QUESTIONS = frozenset(
    """__len__ __bool__ __nonzero__ __int__ __float__ dim item tolist detach is_tensor is_complex
    is_floating_point is_integer""".split()  # noqa: SIM905
)
_depth = threading.local()


class Tensors(recorder.Tensors):
    framework, tensor_type = "paddle", paddle.Tensor
    home = paddle.__path__[0] + os.sep
    models = (f"{home}vision{os.sep}models",)

    def signature(self, tensor: Any) -> Any:
        strides = None if tensor.is_contiguous() else tuple(tensor.strides)
        return tuple(tensor.shape), strides, tensor.dtype, self._needs_gradient(tensor)

    def _needs_gradient(self, tensor: Any) -> bool:
        return not tensor.stop_gradient and paddle.is_grad_enabled()

    def form(self, tensor: Any) -> dict[str, Any]:
        if not tensor.is_dense():
            raise recorder.Unrecordable
        shape = [int(each) for each in tensor.shape]
        found = {"shape": shape, "dtype": dtype_name(tensor.dtype)}
        if not tensor.is_contiguous() and list(tensor.strides) != dense_strides(shape):
            found["strides"] = list(tensor.strides)
        return {**found, "requires_grad": True} if self._needs_gradient(tensor) else found

    def values(self, tensor: Any) -> Array:
        if not tensor._is_initialized():
            return np.zeros(0)
        return from_storage(tensor.numpy(), dtype_name(tensor.dtype)).data

    def constant(self, value: Any) -> dict[str, Any] | None:
        core = paddle.base.core
        if isinstance(value, (core.DataType, core.VarDesc.VarType)):
            return {"dtype": dtype_name(value)}
        return {"constant": "device"} if isinstance(value, core.Place) else None

    def autocast(self) -> str | None:
        state = paddle.base.core._get_amp_attrs()
        return None if state._amp_level == paddle.base.core.AmpLevel.O0 else state._amp_dtype


def tensor_functions() -> Iterator[tuple[str, Callable[..., Any]]]:
    for namespace in NAMESPACES:
        for name in dir(resolve(namespace)):
            with contextlib.suppress(Unsupported):
                yield f"{namespace}.{name}", tensor_function(f"{namespace}.{name}")


def _noting(name: str, function: Callable[..., Any], note: Callable[..., None]) -> Any:
    """Only the outermost call is noted, since making it again makes the inner ones too."""

    @functools.wraps(function)
    def noted(*args: Any, **kwargs: Any) -> Any:
        if getattr(_depth, "inside", False) or not paddle.in_dynamic_mode():
            return function(*args, **kwargs)
        _depth.inside = True
        try:
            note(name, args, kwargs)
            return function(*args, **kwargs)
        finally:
            _depth.inside = False

    return noted


def _oddness(named: tuple[str, Callable[..., Any]]) -> tuple[bool, bool]:
    """A function with several names is recorded under its own, in the namespace of its home."""
    name, function = named
    is_layer = (getattr(function, "__module__", None) or "").startswith("paddle.nn.functional")
    return not name.endswith(f".{function.__name__.lstrip('_')}"), is_layer and ".nn." not in name


def start(into: recorder.Recorder) -> None:
    wrappers: dict[int, Any] = {}
    for name, function in sorted(tensor_functions(), key=_oddness):
        namespace, _, last = name.rpartition(".")
        if last not in _QUESTIONS:
            wrapper = _noting(name, function, into.note)
            usual = wrappers.setdefault(id(function), wrapper)
            setattr(resolve(namespace), last, wrapper if last.startswith("__") else usual)
    # Layers import these functions by name.
    for name, module in list(sys.modules.items()):
        if name.startswith("paddle.") and not name.startswith(("paddle.base.", "paddle.jit.")):
            for key, value in list(vars(module).items()):
                if id(value) in wrappers:
                    setattr(module, key, wrappers[id(value)])
