"""Calls whose arguments differ from their spec's in more than name.

Each function here has the framework's signature, as far as the spec follows it. A call that does
not fit raises TypeError or ValueError, and goes to the second oracle.
"""

from collections.abc import Callable
from typing import Any

from kernelgate_conformance.device.messages import Tensor

#: An op's name, its inputs and its attributes.
Found = tuple[str, list[Any], dict[str, Any]]


def _require(fits: object) -> None:
    if not fits:
        raise ValueError


def _each(value: Any, count: int = 2) -> list[int]:
    sizes = [value] if isinstance(value, int) else list(value)
    _require(len(sizes) in (1, count) and all(isinstance(n, int) for n in sizes))
    return sizes * count if len(sizes) == 1 else sizes


def _conv(
    x: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
) -> Found:
    _require(weight.data.ndim == x.data.ndim)
    rank, steps = x.data.ndim - 2, {"stride": stride, "padding": padding, "dilation": dilation}
    attrs = {name: _each(value, rank) for name, value in steps.items()}
    more = {"groups": groups, "channels_last": data_format.endswith("C")}
    return f"conv{rank}d", [x, weight, bias], {**attrs, **more}


def _conv_op(*values: Any) -> Found:
    x, weight, stride, padding, algorithm, dilation, groups, layout = values
    _require(algorithm == "EXPLICIT")
    return _conv(x, weight, None, stride, padding, dilation, groups, layout)


def _layer_norm(
    x: Tensor, normalized_shape: Any, weight: Any = None, bias: Any = None, epsilon: float = 1e-5
) -> Found:
    shape = [normalized_shape] if isinstance(normalized_shape, int) else list(normalized_shape)
    _require(all(each is None or [*each.data.shape] == shape for each in (weight, bias)))
    return "layer_norm", [x, weight, bias], {"shape": shape, "epsilon": epsilon}


def _max_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Found:
    _require(not return_mask)
    sizes = {"kernel": kernel_size, "stride": stride or kernel_size, "padding": padding}
    more = {"ceil_mode": ceil_mode, "channels_last": data_format == "NHWC", "indices": False}
    return "max_pool2d", [x], {**{name: _each(value) for name, value in sizes.items()}, **more}


def _adaptive_pool(x: Tensor, output_size: Any, data_format: str = "NCHW") -> Found:
    attrs = {"size": _each(output_size), "channels_last": data_format == "NHWC"}
    return "adaptive_avg_pool2d", [x], attrs


def _cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Found:
    _require(label.data.ndim == input.data.ndim - 1 and weight is None and not label_smoothing)
    attrs = {"weight": None, "ignore_index": ignore_index, "reduction": reduction, "axis": -1}
    return "cross_entropy", [input, label], attrs


def _getitem(x: Tensor, index: Any) -> Found:
    parts = index if isinstance(index, tuple) else (index,)
    _require(all(each in (None, ...) or type(each) in (int, slice) for each in parts))
    return "getitem", [x, parts], {}


def _torch_cross_entropy(x: Tensor, target: Tensor, **rest: Any) -> Found:
    _require(x.data.ndim == 2)
    return _cross_entropy(x, target, **{key: y for key, y in rest.items() if y is not None})


def _torch_embedding(x: Tensor, weight: Tensor, padding_idx: Any = None, **rest: Any) -> Found:
    _require(not any(value for key, value in rest.items() if key != "norm_type"))
    return "embedding", [x, weight], {"padding_idx": padding_idx}


def _torch_gelu(x: Tensor, approximate: str = "none") -> Found:
    return "gelu", [x], {"approximate": approximate == "tanh"}


def _torch_layer_norm(*args: Any, eps: float = 1e-5, **kwargs: Any) -> Found:
    return _layer_norm(*args, **kwargs, epsilon=eps)  # type: ignore[misc]


def _torch_linear(x: Tensor, weight: Tensor, bias: Any = None) -> Found:
    return "linear", [x, Tensor(weight.data.T, weight.dtype), bias], {}


def _torch_max_pool(
    x: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, **rest: Any
) -> Found:
    _require(_each(rest.pop("dilation", 1)) == [1, 1])
    return _max_pool(x, kernel_size, stride, padding, rest.pop("return_indices", False), **rest)


def _where(condition: Tensor, x: Tensor, y: Tensor) -> Found:
    return "where", [condition, x, y], {}


_TORCH, _PADDLE = "torch.nn.functional", "paddle.nn.functional"
ADAPTERS: dict[str, Callable[..., Found]] = {
    **{f"{space}.conv{rank}d": _conv for space in (_TORCH, _PADDLE) for rank in "123"},
    **{f"{space}.adaptive_avg_pool2d": _adaptive_pool for space in (_TORCH, _PADDLE)},
    **{f"{space}.Tensor.__getitem__": _getitem for space in ("torch", "paddle")},
    "paddle._C_ops.conv2d": _conv_op,
    f"{_PADDLE}.cross_entropy": _cross_entropy,
    f"{_PADDLE}.layer_norm": _layer_norm,
    f"{_PADDLE}.max_pool2d": _max_pool,
    f"{_TORCH}.cross_entropy": _torch_cross_entropy,
    f"{_TORCH}.embedding": _torch_embedding,
    f"{_TORCH}.gelu": _torch_gelu,
    f"{_TORCH}.layer_norm": _torch_layer_norm,
    f"{_TORCH}.linear": _torch_linear,
    f"{_TORCH}.max_pool2d": _torch_max_pool,
    "torch.where": _where,
}
