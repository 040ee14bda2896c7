"""Sees a PyTorch program's calls, as a function mode."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

import torch

from kernelgate_conformance.device.calls import recorder
from kernelgate_conformance.device.frameworks.torch.calls import NAMESPACES, tensor_function
from kernelgate_conformance.device.layouts import dense_strides
from kernelgate_conformance.device.messages import Array, Unsupported


def _short(constant: Any) -> str:
    return str(constant)[len("torch.") :]


class Tensors(recorder.Tensors):
    framework, tensor_type = "torch", torch.Tensor
    home = torch.__path__[0] + os.sep

    def signature(self, tensor: Any) -> Any:
        gradient = tensor.requires_grad and torch.is_grad_enabled()
        return tensor.shape, tensor.stride(), tensor.dtype, gradient, tensor.is_meta

    def form(self, tensor: Any) -> dict[str, Any]:
        if tensor.is_meta or tensor.layout != torch.strided or tensor.is_quantized:
            raise recorder.Unrecordable
        found = {"shape": list(tensor.shape), "dtype": _short(tensor.dtype)}
        if not tensor.is_contiguous() and list(tensor.stride()) != dense_strides(tensor.shape):
            found["strides"] = list(tensor.stride())
        return {**found, "requires_grad": True} if self.signature(tensor)[3] else found

    def values(self, tensor: Any) -> Array:
        host = tensor.detach().cpu()
        narrow = host.is_floating_point() and host.element_size() < 4
        return (host.float() if narrow else host).numpy(force=True)  # type: ignore[no-any-return]

    def constant(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, torch.dtype):
            return {"dtype": _short(value)}
        if isinstance(value, (torch.memory_format, torch.layout)):
            return {"constant": _short(value)}
        if isinstance(value, torch.device) and value.type == "meta":
            raise recorder.Unrecordable
        return {"constant": "device"} if isinstance(value, torch.device) else None

    def autocast(self) -> str | None:
        if not torch._C._is_any_autocast_enabled():
            return None
        kinds = ("cuda", "cpu", "mps", "xpu", "privateuseone")
        return _short(torch.get_autocast_dtype(next(filter(torch.is_autocast_enabled, kinds))))


@functools.cache
def _name_of(function: Any) -> str | None:
    """Its public name, by which a replay reaches whatever a vendor has put in its place."""
    if isinstance(function, torch._ops.OpOverload):
        function = function.overloadpacket
    own = getattr(function, "__name__", "")
    usual = (torch.overrides.resolve_name(function) or "").rpartition(".")[2]
    bare = own.partition("_")[2]  # as in `linalg_inv`
    tried = [f"{space}.{name}" for name in (own, usual, bare) for space in NAMESPACES]
    for name in tried:
        with contextlib.suppress(Unsupported):
            found = tensor_function(name)
            if function in (found, getattr(found, "__wrapped__", None)):
                return name
    # An operator comes as the method beneath it, and a pooling as one of its two forms.
    method = getattr(function, "__qualname__", "").startswith(("Tensor.", "TensorBase."))
    inside = "torch.Tensor." if method else "torch.nn.functional."
    for name in (name for name in tried if name.startswith(inside)):
        with contextlib.suppress(Unsupported):
            tensor_function(name)
            return name
    return None


def _on_device(name: str, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A device that is named by a string, as one that any backend can put its own in place of."""
    if isinstance(kwargs.get("device"), (str, int)):
        kwargs = {**kwargs, "device": torch.device(kwargs["device"])}
    if name == "torch.Tensor.to" and len(args) > 1 and type(args[1]) in (str, int):
        args = (args[0], torch.device(args[1]), *args[2:])
    return args, {key: value for key, value in kwargs.items() if key != "generator"}


class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, into: recorder.Recorder) -> None:
        super().__init__()
        self.into = into

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not torch.compiler.is_compiling() and (name := _name_of(function)):
            plain = not kwargs and name != "torch.Tensor.to"
            self.into.note(name, *((args, kwargs) if plain else _on_device(name, args, kwargs)))
        return function(*args, **kwargs)


def start(into: recorder.Recorder) -> None:
    Mode(into).__enter__()
