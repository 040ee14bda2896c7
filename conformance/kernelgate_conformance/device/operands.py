"""A call's tensors on the device, and the memory around them."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.layouts import lay_out, side_by_side, to_storage
from kernelgate_conformance.device.messages import (
    NUMBER,
    SHARED,
    Array,
    DTypeName,
    Tensor,
    Unsupported,
    leaves,
)
from kernelgate_conformance.device.tiling import tiled

#: Values in the form that an adapter uploads and downloads, and the name of their dtype.
Stored = tuple[Array, str]


class Placed:
    """A tensor on the device, with the buffer that it is a view of."""

    def __init__(self, adapter: Adapter, data: Array, dtype: str, layout: str) -> None:
        if dtype not in adapter.dtypes:
            raise Unsupported(f"this device has no {dtype}")
        if layout == "reversed" and not adapter.has_reversed_views:
            layout = "stepped"
        if layout.startswith("strides ") and not adapter.has_strided_views:
            layout = "contiguous"
        self.adapter = adapter
        self.original, self.step, self.argument = lay_out(
            data, layout if adapter.has_views else "contiguous"
        )
        self.view = self.buffer = adapter.upload(self.original, dtype)
        if self.step:
            self.view = adapter.view(self.buffer, self.step, self.argument)

    def written(self) -> tuple[Stored, bool]:
        """What the view holds now, and whether anything around it has changed."""
        now, dtype = self.adapter.peek(self.buffer)
        if self.step == "permute":
            now = now.transpose(self.argument)
        if self.step != "index":
            return (now.copy(), dtype), False
        inside, around = np.array(now[self.argument]), now.copy()
        around[self.argument] = self.original[self.argument]
        return (inside, dtype), not same_bytes(around, self.original)


class Operands:
    """Puts arguments on the device. A Tensor given twice is placed once."""

    def __init__(self, adapter: Adapter, dense: bool = False, repeats: int = 1) -> None:
        self.adapter, self.dense, self.repeats = adapter, dense, repeats
        self.placed: dict[Tensor, Placed] = {}

    def share(self, args: list[Any]) -> None:
        """Places the tensors with a shared layout, in one buffer for each dtype."""
        groups: dict[str, list[Tensor]] = {}
        for each in leaves(args) if self.adapter.has_views and not self.dense else ():
            if isinstance(each, Tensor) and each.layout in SHARED:
                groups.setdefault(each.dtype, []).append(each)
        for dtype, group in groups.items():
            axis = 0 if group[0].layout == SHARED[0] else -1
            data, windows = side_by_side([*map(to_storage, group)], axis)
            whole = Placed(self.adapter, data, dtype, "contiguous")
            for tensor, window in zip(group, windows):
                part = self.placed[tensor] = copy.copy(whole)
                part.step, part.argument = "index", window
                part.view = self.adapter.view(whole.buffer, "index", window)

    def place(self, tree: Any) -> Any:
        """Walks the tree itself: with `map_leaves`, a small case took a tenth longer."""
        if isinstance(tree, Tensor):
            if tree.layout == NUMBER:
                return tree.data.item()
            if tree.tiled_axis is not None:  # with no copy kept on the host
                data = tiled(tree, self.repeats)
                return Placed(self.adapter, data, tree.dtype, tree.layout).view
            if tree not in self.placed:
                layout = "contiguous" if self.dense else tree.layout
                self.placed[tree] = Placed(self.adapter, to_storage(tree), tree.dtype, layout)
            return self.placed[tree].view
        if isinstance(tree, dict):
            return {name: self.place(each) for name, each in tree.items()} if tree else {}
        if isinstance(tree, (list, tuple)):
            return (list if isinstance(tree, list) else tuple)(map(self.place, tree))
        if not isinstance(tree, DTypeName):
            return tree
        if tree not in self.adapter.dtypes:
            raise Unsupported(f"this device has no {tree}")
        return self.adapter.dtype(str(tree))

    def overwritten(self, apart_from: Placed | None = None) -> str | None:
        peek = self.adapter.peek
        for number, placed in enumerate(self.placed.values(), 1):
            if placed is not apart_from and not same_bytes(peek(placed.buffer)[0], placed.original):
                return f"the call overwrote input tensor {number}, or the memory around it"
        return None


def same_bytes(a: Array, b: Array) -> bool:
    # Comparing with a buffer spares a copy of `b`.
    return a.nbytes == b.nbytes and a.tobytes().startswith(np.ascontiguousarray(b))  # type: ignore[arg-type]
