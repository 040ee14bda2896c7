"""Makes one call, twice, and watches the memory around it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.layouts import from_storage, guard_value, lay_out, to_storage
from kernelgate_conformance.device.messages import (
    DTypeName,
    Noted,
    Request,
    Response,
    Tensor,
    Unsupported,
    map_leaves,
    outputs_of,
)


class Placed:
    """A tensor on the device, with the buffer that it is a view of."""

    def __init__(self, adapter: Adapter, tensor: Tensor) -> None:
        if tensor.dtype not in adapter.dtypes:
            raise Unsupported(f"this device has no {tensor.dtype}")
        layout = tensor.layout if adapter.has_views else "contiguous"
        if layout == "reversed" and not adapter.has_reversed_views:
            layout = "stepped"
        self.adapter, self.tensor = adapter, tensor
        self.original, self.step, self.argument = lay_out(to_storage(tensor), tensor.dtype, layout)
        self.buffer = adapter.upload(self.original, tensor.dtype)
        self.view = self.buffer
        if self.step:
            self.view = adapter.view(self.buffer, self.step, self.argument)

    def changed(self) -> bool:
        return not same_bytes(self.adapter.peek(self.buffer)[0], self.original)

    def written(self) -> tuple[Tensor, bool]:
        """What the view holds now, and whether anything around it has changed."""
        now, dtype = self.adapter.download(self.buffer)
        if self.step == "permute":
            now = now.transpose(self.argument)
        if self.step != "index":
            return from_storage(now, dtype), False
        inside, around = np.array(now[self.argument]), now.copy()
        around[self.argument] = self.original[self.argument]
        return from_storage(inside, dtype), not same_bytes(around, self.original)


class Operands:
    """A call's arguments on the device. A Tensor given twice is placed once."""

    def __init__(self, adapter: Adapter, *trees: Any) -> None:
        self.adapter = adapter
        self.placed: dict[int, Placed] = {}
        self.trees = map_leaves(self.place, trees)

    def place(self, leaf: Any) -> Any:
        if isinstance(leaf, DTypeName):
            if leaf not in self.adapter.dtypes:
                raise Unsupported(f"this device has no {leaf}")
            return self.adapter.dtype(str(leaf))
        if not isinstance(leaf, Tensor):
            return leaf
        if id(leaf) not in self.placed:
            self.placed[id(leaf)] = Placed(self.adapter, leaf)
        return self.placed[id(leaf)].view

    def overwritten(self, apart_from: Placed | None = None) -> str | None:
        for number, placed in enumerate(self.placed.values(), 1):
            if placed is not apart_from and placed.changed():
                return f"the call overwrote input tensor {number}, or the memory around it"
        return None


class Execution:
    """`second` is the in-place call if the request's form is "inplace", else the call to give
    `out=` to, or None where the backend has no such form."""

    def __init__(
        self,
        adapter: Adapter,
        request: Request,
        call: Callable[..., Any],
        second: Callable[..., Any] | None = None,
        mode: Callable[..., Any] | None = None,
    ) -> None:
        self.adapter, self.request = adapter, request
        self.call, self.second, self.mode = call, second, mode
        self.response = Response("ok")

    def run(self) -> Response:
        request, response = self.request, self.response
        if request.padding:
            response.outputs = self.padded(request.padding)
            return response
        self.call_earlier()
        operands = self.operands()
        response.outputs = self.fetch(self.plain(operands))
        if not request.mutates:
            response.overwritten = operands.overwritten()
        if request.twice and not response.overwritten:
            again = self.other_form(operands)
            if again is None:
                operands = self.operands() if request.mutates or self.mode else operands
                self.dirty_freed_memory()
                last = self.tensors(self.plain(operands))  # nothing runs later to change them
                again = [from_storage(*self.adapter.peek(each)) for each in last]
            if not identical(response.outputs, again):
                response.again = again
        return response

    def call_earlier(self) -> None:
        shared = Operands(self.adapter)
        for earlier in self.request.before:
            with contextlib.suppress(Exception):
                args, attrs = map_leaves(shared.place, earlier)
                for output in self.tensors(self.call(*args, **attrs)):
                    self.adapter.peek(output)

    def padded(self, padding: int) -> list[Tensor]:
        longer = []
        for tensor in self.request.args:
            data = np.zeros(padding + tensor.data.size, tensor.data.dtype)
            data[padding:] = tensor.data
            longer.append(self.adapter.upload(data, tensor.dtype))
        outputs = self.fetch(self.call(*longer, **self.request.attrs))
        return [Tensor(x.data[padding:].copy(), x.dtype) if x.data.ndim else x for x in outputs]

    def operands(self) -> Operands:
        return Operands(self.adapter, self.request.args, self.request.attrs, self.request.options)

    def plain(self, operands: Operands) -> Any:
        args, attrs, options = operands.trees
        if self.request.seed is not None:
            self.adapter.seed(self.request.seed)
        if self.mode:
            return self.mode(self.call, args, attrs, **options)
        return self.call(*args, **attrs)

    def tensors(self, result: Any) -> list[Any]:
        if isinstance(result, Noted):
            self.response.notes.update(result.notes)
            result = result.outputs
        return outputs_of(result)

    def fetch(self, result: Any) -> list[Tensor]:
        return [from_storage(*self.adapter.download(each)) for each in self.tensors(result)]

    def dirty_freed_memory(self) -> None:
        """The second run likely gets these blocks, so an element that it leaves unwritten shows."""
        for output in self.response.outputs:
            self.adapter.upload(junk_like(output), output.dtype)

    def other_form(self, operands: Operands) -> list[Tensor] | None:
        request, outputs = self.request, self.response.outputs
        if self.second is None or len(outputs) != 1:
            return None
        (args, attrs, _), output = operands.trees, outputs[0]
        if request.form == "inplace":
            target = operands.placed.get(id(request.args[0]))
            if target is None or target.step == "expand" or not alike(target.tensor, output):
                return None
        else:
            junk = from_storage(junk_like(output), output.dtype)
            given = [placed.tensor.layout for placed in operands.placed.values()]
            junk.layout = given[0] if given[:1] in (["transposed"], ["stepped"]) else "sliced"
            target = Placed(self.adapter, junk)
            attrs = {**attrs, "out": target.view}
        try:
            self.second(*args, **attrs)
        except Unsupported:
            return None
        result, spilled = target.written()
        self.response.form = request.form
        self.response.overwritten = operands.overwritten(apart_from=target)
        if spilled:
            self.response.overwritten = f"the {request.form} call wrote outside its output's view"
        return [result]


def junk_like(tensor: Tensor) -> Any:
    stored = np.uint16 if tensor.dtype == "bfloat16" else tensor.data.dtype
    return np.full(tensor.data.shape, guard_value(tensor.dtype), stored)


def alike(one: Tensor, other: Tensor) -> bool:
    return one.dtype == other.dtype and one.data.shape == other.data.shape


def same_bytes(a: Any, b: Any) -> bool:
    # Comparing with a buffer spares a copy of `b`.
    return bool(a.nbytes == b.nbytes and a.tobytes().startswith(np.ascontiguousarray(b)))


def same_bits(a: Any, b: Any) -> bool:
    """One NaN is as good as another."""
    if same_bytes(a, b):
        return True
    if a.dtype.kind not in "fc":
        return False
    return np.where(a != a, np.nan, a).tobytes() == np.where(b != b, np.nan, b).tobytes()


def identical(first: list[Tensor], second: list[Tensor]) -> bool:
    return len(first) == len(second) and all(
        alike(one, second[i]) and same_bits(one.data, second[i].data) for i, one in enumerate(first)
    )
