"""Makes one call, twice, and watches the memory around it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.layouts import from_storage, junk
from kernelgate_conformance.device.messages import (
    Noted,
    Request,
    Response,
    Tensor,
    Unsupported,
    outputs_of,
)
from kernelgate_conformance.device.operands import Operands, Placed, Stored, same_bytes
from kernelgate_conformance.device.tiling import folded


class Execution:
    """`second` is the in-place call if the request's form is "inplace", else the call to give
    `out=` to, or None where the backend has no such form. `watch` makes the calls whose
    kernels count: not those that place inputs, nor the earlier ones of an "after" case."""

    def __init__(
        self,
        adapter: Adapter,
        request: Request,
        call: Callable[..., Any],
        second: Callable[..., Any] | None = None,
        mode: Callable[..., Any] | None = None,
        watch: Callable[[Callable[[], Any]], Any] = lambda call: call(),
    ) -> None:
        self.adapter, self.request = adapter, request
        self.call, self.second, self.mode, self.watch = call, second, mode, watch
        self.response = Response("ok")

    def run(self) -> Response:
        if self.request.view_kernels is not False:
            return self.run_twice()
        with self.adapter.without_view_kernels():
            return self.run_twice()

    def run_twice(self) -> Response:
        request, response, adapter = self.request, self.response, self.adapter
        if request.padding:
            response.outputs = self.padded(request.padding)
            return response
        if request.repeats > 1:
            return self.run_tiled()
        if request.before:
            self.call_earlier()
        self.place_operands()
        try:
            first = [*map(adapter.download, self.watch(self.plain))]
        except Exception as error:
            with contextlib.suppress(Exception):  # the device may be past reading
                if not request.mutates and (overwritten := self.operands.overwritten()):
                    return Response("raised", str(error)[:600], overwritten=overwritten)
            raise
        response.outputs = [from_storage(*each) for each in first]
        if not request.mutates:
            response.overwritten = self.operands.overwritten()
        if request.twice and not response.overwritten:
            again = self.second and len(first) == 1 and self.other_form(self.second, *first[0])
            if not again:
                if request.mutates or self.mode:
                    self.place_operands()
                # The second run likely gets these blocks, so an element left unwritten shows.
                for data, dtype in first:
                    adapter.upload(junk(data.shape, data.dtype), dtype)
                last = self.plain()  # nothing runs later to change them
                again = [*map(adapter.peek, last)]
            if len(again) != len(first) or not all(map(identical, first, again)):
                response.again = [from_storage(*each) for each in again]
        return response

    def call_earlier(self) -> None:
        shared = Operands(self.adapter)
        for earlier in self.request.before:
            with contextlib.suppress(Exception):
                args, attrs, *options = shared.place(earlier)
                if options and self.mode:
                    result = self.mode(self.call, args, attrs, **options[0])
                else:
                    result = self.call(*args, **attrs)
                for output in self.tensors(result):
                    self.adapter.peek(output)

    def run_tiled(self) -> Response:
        request, response = self.request, self.response
        self.place_operands()

        def run(call: Callable[[], Any]) -> Any:
            outputs = [*map(self.adapter.peek, call())]
            return folded(outputs, request.repeats, random=request.seed is not None)

        response.outputs, response.again, number = run(lambda: self.watch(self.plain))
        if response.again is not None:
            response.form = f"repeat {number + 1} of {request.repeats}"
        elif request.twice and not request.mutates:
            again = run(self.plain)[0]
            if not all(
                identical((a.data, ""), (b.data, "")) for a, b in zip(response.outputs, again)
            ):
                response.again = again
        return response

    def padded(self, padding: int) -> list[Tensor]:
        longer = []
        for tensor in self.request.args:
            data = np.zeros(padding + tensor.data.size, tensor.data.dtype)
            data[padding:] = tensor.data
            longer.append(self.adapter.upload(data, tensor.dtype))
        results = self.tensors(self.watch(lambda: self.call(*longer, **self.request.attrs)))
        outputs = [from_storage(*self.adapter.download(each)) for each in results]
        return [Tensor(x.data[padding:].copy(), x.dtype) if x.data.ndim else x for x in outputs]

    def place_operands(self) -> None:
        request = self.request
        self.operands = Operands(self.adapter, request.view_kernels is False, request.repeats)
        trees = (request.args, request.attrs, request.options)
        self.operands.share(request.args)
        self.args, self.attrs, self.options = map(self.operands.place, trees)

    def plain(self) -> list[Any]:
        if self.request.seed is not None:
            self.adapter.seed(self.request.seed)
        if self.mode:
            return self.tensors(self.mode(self.call, self.args, self.attrs, **self.options))
        return self.tensors(self.call(*self.args, **self.attrs))

    def tensors(self, result: Any) -> list[Any]:
        if isinstance(result, Noted):
            self.response.notes.update(result.notes)
            result = result.outputs
        return outputs_of(result)

    def other_form(self, call: Callable[..., Any], data: Any, dtype: str) -> list[Stored]:
        """Empty where the form does not apply to an output like this."""
        request, operands, attrs = self.request, self.operands, self.attrs
        if request.form == "inplace":
            given = request.args[0]
            if not isinstance(given, Tensor) or (given.dtype, given.data.shape) != (
                dtype,
                data.shape,
            ):
                return []
            target = operands.placed[given]
            if target.step == "expand":
                return []
        else:
            layout = next((each.layout for each in operands.placed), "")
            layout = layout if layout in ("transposed", "stepped") else "sliced"
            layout = request.out_layout or layout
            target = Placed(self.adapter, junk(data.shape, data.dtype), dtype, layout)
            attrs = {**attrs, "out": target.view}
        try:
            self.watch(lambda: call(*self.args, **attrs))
        except Unsupported:
            return []
        result, spilled = target.written()
        self.response.form = request.form
        self.response.overwritten = operands.overwritten(apart_from=target)
        if spilled:
            self.response.overwritten = f"the {request.form} call wrote outside its output's view"
        return [result]


def identical(one: Stored, other: Stored) -> bool:
    """One NaN is as good as another."""
    if one[1] != other[1] or one[0].shape != other[0].shape:
        return False
    if same_bytes(one[0], other[0]):
        return True
    a, b = from_storage(*one).data, from_storage(*other).data
    if a.dtype.kind not in "fc":
        return False
    return np.where(a != a, np.nan, a).tobytes() == np.where(b != b, np.nan, b).tobytes()
