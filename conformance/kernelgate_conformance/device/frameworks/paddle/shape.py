"""Ops that rearrange values."""

from __future__ import annotations

from typing import Any

import paddle
from kernelgate_conformance.device.tables import Calls, named

_FORMATS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


def _pad(x: Any, pad: Any, mode: str, value: Any, channels_last: bool) -> Any:
    if len(pad) == 2 * x.ndim:
        return paddle.nn.functional.pad(x, pad, mode, value, pad_from_left_axis=False)
    return paddle.nn.functional.pad(x, pad, mode, value, _FORMATS[x.ndim][channels_last])


def _repeat_interleave(x: Any, repeats: Any, axis: Any) -> Any:
    if isinstance(repeats, list):
        repeats = paddle.to_tensor(repeats)
    return paddle.repeat_interleave(x, repeats, axis)


CALLS: Calls = {
    **named("paddle", "as_strided diag tril_indices triu_indices unbind unstack"),
    "diag_embed": lambda x, offset, dims: paddle.diag_embed(x, offset, *dims),
    "diagonal_scatter": lambda x, y, offset: paddle.diagonal_scatter(
        x, y, offset, x.ndim - 2, x.ndim - 1
    ),
    "fill_diagonal": lambda x, value: x.clone().fill_diagonal_(value),
    "rot90": lambda x, k: paddle.rot90(x, k, [1, 2]),
    "sliding_windows": "paddle.unfold",
    "view": lambda x, shape: paddle.view(x, shape),
    "view_dtype": lambda x, dtype: paddle.view(x, dtype),
    **named("paddle", "broadcast_to concat diagonal expand flatten flip reshape roll slice split"),
    **named("paddle", "squeeze stack strided_slice tile transpose tril triu unsqueeze"),
    "pad": _pad,
    "repeat_interleave": _repeat_interleave,
    "expand_as": "paddle.expand_as",
    "meshgrid": "paddle.meshgrid",
}
INPLACE: Calls = named("paddle.Tensor", "tril triu", "_")
# The signature says `value: float`.
CONVENTIONS = {"pad": {"value_is_float": True}}
