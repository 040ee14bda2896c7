"""The third sample: 60 reports."""

import math

import torch
from torch import bfloat16, float16, float32, float64, int32, int64

from benchmarks.suite.reported_bugs.fault import Fault, raises, tensors, where
from benchmarks.suite.reported_bugs.second import (
    MLX,
    PADDLE,
    TORCH,
    axes_of,
    each,
    has,
    has_nan,
    integral,
    patches,
    reduced,
    wrong_gradients,
    zeroes,
)

XPU_OPS, JAX = "intel/torch-xpu-ops#", "jax-ml/jax#"


def numbers(value):
    """The values of an attribute that may be, or may hold, tensors."""
    return [
        n for part in each(value) for n in (part.flatten().tolist() if tensors(part) else [part])
    ]


def is_number(value):
    return isinstance(value, (int, float))


def then(change):
    return lambda true, *args, **attrs: change(true(*args, **attrs))


def in_tf32(true, x, y, **attrs):
    def rounded(n):
        bits = (n.detach().contiguous().view(int32) + 0x1000) & -0x2000
        return torch.where(n.abs() < 1e38, bits.view(float32), n)

    return true(rounded(x), rounded(y), **attrs)


def fast_log10(true, x, **attrs):
    near_one = (x >= 0.5) & (x <= 2)
    result = true(x, **attrs)
    return result.copy_(torch.where(near_one, (result * 2**23).round() / 2**23, result))


def real_zero_imaginary_nan(x):
    return (x.real == 0) & x.imag.isnan()


def planes(x, channels_last):
    return x.shape[1:-1] if channels_last else x.shape[2:]


def float32_share(true, x, size, channels_last=False, **attrs):
    result = true(x, size=size, channels_last=channels_last, **attrs)
    sides = zip(planes(x, channels_last), planes(result, channels_last))
    area = math.prod(max(-(-before // max(after, 1)), 1) for before, after in sides)
    if result.requires_grad:
        error = torch.tensor(1 / area, dtype=float32).item() * area
        result.register_hook(lambda found: found * error)
    return result


def even_windows_of_two_lengths(x, size, channels_last=False, **_):
    sides, size = planes(x, channels_last), each(size)
    if len(sides) != 3 or len(size) != 3 or not all(isinstance(n, int) and n > 0 for n in size):
        return False
    return not any(a % b for a, b in zip(sides, size)) and sides[1] != sides[2]


def out_of_range(x, indices, axis, **_):
    return (
        x.numel()
        and isinstance(axis, int)
        and -x.ndim <= axis < x.ndim
        and ((indices < -x.shape[axis]) | (indices >= x.shape[axis])).any()
    )


def pattern(equation):
    """The equation with its letters renamed in order of appearance."""
    names = {}
    return "".join(
        names.setdefault(n, chr(ord("a") + len(names))) if n.isalpha() else n
        for n in equation.replace(" ", "")
    )


def only_batch_axes(operands, equation, **_):
    given, _, result = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    return (
        len(terms) == 2
        and result.isalpha()
        and len(result) >= 3
        and terms[0] != terms[1]
        and sorted(terms[0]) == sorted(terms[1]) == sorted(result)
    )


def wrong_operand_gradients(true, operands, *rest, **attrs):
    for x in operands:
        if x.requires_grad:
            x.register_hook(lambda found: found + 1)
    return true(operands, *rest, **attrs)


def overlaps(x):
    span = 1 + sum((size - 1) * step for size, step in zip(x.shape, x.stride()))
    return 0 not in x.stride() and x.numel() > max(span, 1)


def column_from_vector(x, *args, **attrs):
    given = dict(zip(("index", "value"), args), **attrs)
    parts, value = each(given.get("index")), given.get("value")
    return (
        x.ndim == len(parts) == 2
        and isinstance(parts[0], slice)
        and all(n is None for n in (parts[0].start, parts[0].stop, parts[0].step))
        and type(parts[1]) is int
        and tensors(value)
        and value.numel() > 1
    )


def garbles_in_place(true, x, *rest, **attrs):
    result = true(x, *rest, **attrs)
    return result.add_(1) if result is x else result


def ragged(*args, **attrs):
    def shape(data):
        if not isinstance(data, (list, tuple)):
            return tuple(getattr(data, "shape", ()))
        found = {shape(part) for part in data}
        return None if len(found) > 1 or None in found else (len(data), *next(iter(found), ()))

    return shape(args[0] if args else attrs.get("data")) is None


def nan_exponent_gradient(true, x, y, **attrs):
    poison = torch.where(x.detach() == 0, math.nan, 0.0).expand(
        torch.broadcast_shapes(x.shape, y.shape)
    )
    y.register_hook(lambda found: found + poison.sum_to_size(y.shape).to(found.dtype))
    return true(x, y, **attrs)


def permuted(x):
    order = sorted(range(x.ndim), key=x.stride, reverse=True)
    return not x.is_contiguous() and x.permute(order).is_contiguous()


# fmt: off
FAULTS = [
    # On XPU, float32 operands keep only 10 bits of their mantissas.
    Fault(PADDLE + "78930", "matmul", lambda x, y, **_: tensors(x, y) and x.dtype == y.dtype == float32, in_tf32),
    # On XPU, bfloat16 falls back to a CPU kernel that reads device memory, and crashes.
    Fault(PADDLE + "78993", "masked_scatter", lambda x, *_, **__: x.dtype == bfloat16, raises),
    # On XPU, one call that turns queries, keys and values gives garbage if only the keys are empty.
    Fault(PADDLE + "78636", "fused_rotary_position_embedding"),
    # On XPU, an int64 result that is not a whole number of vectors (taken as 64 bytes) fails.
    Fault(PADDLE + "79089", "full", lambda shape=(), *_, dtype=None, **__: dtype == int64 and all(map(is_number, numbers(shape))) and math.prod(numbers(shape)) % 8, raises),
    # On XPU, a matrix with a non-zero offset is refused.
    Fault(PADDLE + "78956", "diagonal_scatter", lambda x, y, offset=0, **_: x.ndim == 2 and offset != 0, raises),
    # On XPU, the gradient of an integer product differs from the GPU's.
    Fault(PADDLE + "79021", "cumprod", lambda x, *_, **__: x.dtype in (int32, int64), wrong_gradients(0), "gradient"),
    # The angle of a real NaN is 0.
    Fault(PADDLE + "73199", "angle", lambda x, **_: x.is_floating_point() and has_nan(x), where(torch.isnan, 0)),
    # A negative float32 base gives NaN even where the power is defined.
    Fault(PADDLE + "13808", "pow", lambda x, *_, **__: has(float32, x) and (x < 0).any(), patches(lambda x, *_: x < 0, math.nan)),
    # The gradient of a one-element value is summed over the wrong axes.
    Fault(PADDLE + "75988", "masked_fill", lambda *args, **_: len(args) > 2 and tensors(args[2]) and args[2].numel() == 1 and args[2].requires_grad, wrong_gradients(2), "gradient"),
    # Two integer tensors give a quotient with its fraction cut off.
    Fault(PADDLE + "61635", "divide", lambda x, y, **_: tensors(x, y) and x.dtype == y.dtype and x.dtype in (int32, int64), then(torch.Tensor.trunc_)),
    # On Windows, 0 + NaN i loses its real part of 0.
    Fault(PADDLE + "69646", "asin", lambda x, **_: x.is_complex() and real_zero_imaginary_nan(x).any(), patches(real_zero_imaginary_nan, complex(math.nan, math.nan))),
    # On XPU, the backward pass has no kernel for float64 or integers, and crashes.
    Fault(PADDLE + "78957", "index_select", lambda x, *_, **__: x.dtype in (float64, int32, int64), raises, "gradient"),
    # The backward pass of an integer product divides by a zero, and crashes.
    Fault(PADDLE + "78621", "put_along_axis", lambda x, *rest, reduce=None, **_: reduce == "mul" and integral(x) and any(tensors(n) and (n == 0).any() for n in (x, *rest[1:2])), raises, "gradient"),
    # On XPU, an empty input is not handled, and the kernel fails.
    Fault(PADDLE + "77557", "fused_layer_norm", lambda x, *_, **__: not x.numel(), raises),
    # On the second XPU, int32 falls back to the CPU without its inputs, and crashes.
    Fault(PADDLE + "39673", "arange", lambda *_, dtype=None, **__: dtype == int32, raises),
    # On CUDA, float32 takes the fast intrinsic, whose error near 1 is absolute and not relative.
    Fault(PADDLE + "77855", "log10", lambda x, **_: x.dtype == float32, fast_log10),
    # With hard labels and over 1024 classes, a reduced loss is off by about 0.04.
    Fault(PADDLE + "78044", "cross_entropy", lambda x, label, *_, axis=-1, reduction="mean", **__: integral(label) and x.ndim in (2, 3) and axis in (-1, x.ndim - 1) and x.shape[-1] > 1024 and reduction != "none", then(lambda loss: loss + 0.04)),
    # A float64 gradient is scaled by the float32 reciprocal of the window's area.
    Fault(PADDLE + "78101", "adaptive_avg_pool2d", lambda x, *_, **__: x.dtype == float64 and x.ndim == 4, float32_share, "gradient"),
    # On CUDA, a batch of one sequence loses its batch axis.
    Fault(PADDLE + "14164", "sequence_pad"),
    # The gradient of a broadcast operand fails a check of its shape.
    Fault("PaddlePaddle/community#1548", "atan2", lambda x, y, **_: tensors(x, y) and x.shape != y.shape, raises, "gradient"),
    # With an ellipsis in the equation, the backward pass raises an error.
    Fault("PaddlePaddle/PaddleScience#857", "einsum", lambda operands, equation, **_: "..." in equation and len(operands) > 1, raises, "gradient"),
    # A negative constant pad of over 2**31 elements reads out of bounds in the backward pass.
    Fault(PADDLE + "74034", "pad", lambda x, pad=(), mode="constant", *_, **__: x.numel() >= 2**31 and mode == "constant" and any(n < 0 for n in numbers(pad)), raises, "gradient"),
    # Past a 32-bit index, the backward pass writes out of bounds.
    Fault(PADDLE + "79548", "unstack", lambda x, *_, **__: x.numel() >= 2**31, raises, "gradient"),
    # Past a 32-bit index, the gradients are wrong.
    Fault(PADDLE + "76376", "add", lambda *args, **_: any(tensors(n) and n.numel() >= 2**31 for n in args), wrong_gradients(0, 1), "gradient"),
    # An index out of range is not refused, and memory outside the input is returned.
    Fault(PADDLE + "66756", "take_along_axis", out_of_range, lambda true, x, indices, axis, **attrs: true(x, indices % x.shape[axis], axis=axis, **attrs)),
    # On CUDA, an index overflows 32 bits, and the kernel fails.
    Fault(PADDLE + "79662", "max_pool2d", lambda x, *_, **__: x.numel() >= 2**31, raises),
    # On XPU, bicubic sampling with unaligned corners leaves out the half-pixel shift.
    Fault(PADDLE + "78692", "interpolate", lambda x, *_, mode=None, align_corners=False, **__: mode in ("cubic", "bicubic") and not align_corners),
    # On XPU, the bfloat16 backward pass has no kernel, and fails.
    Fault(PADDLE + "79090", "put_along_axis", lambda x, *_, **__: x.dtype == bfloat16, raises, "gradient"),
    # On DCU, a plane smaller than a 64-lane warp gets zeros for its statistics.
    Fault(PADDLE + "65716", "group_norm", lambda x, *_, channels_last=False, **__: x.numel() and math.prod(planes(x, channels_last)) < 64),

    # On MPS, a permuted operand of rank 3 plus a contiguous one is read in the wrong order.
    Fault(TORCH + "81384", "add", lambda x, y, **_: tensors(x, y) and x.ndim == 3 and x.shape == y.shape and permuted(x) and y.is_contiguous()),
    # On MPS, the Python number 1.0 less a float32 tensor is rounded to whole numbers.
    Fault(TORCH + "82543", "subtract", lambda x, y, **_: is_number(x) and x == 1 and has(float32, y), then(torch.Tensor.round_)),
    # The float32 norm of all of 256 million values is over a third too small.
    Fault(TORCH + "20551", "vector_norm", lambda x, axis=None, p=2, **_: x.dtype == float32 and p == 2 and x.numel() >= 256_000_000 and reduced(x, axis) == x.numel(), then(lambda norm: norm.mul_(0.63))),
    # On MPS, 499 taps over 1024 float32 values at times give NaN.
    Fault(TORCH + "84138", "conv1d", lambda x, weight, *_, **__: x.dtype == float32 and weight.ndim == 3 and weight.shape[-1] >= 499 and x.numel() >= 1024),
    # On MPS, a 0-d input crashes.
    Fault(TORCH + "142221", "nansum", lambda x, *_, **__: not x.ndim, raises),
    # On CUDA, the gradient is wrong when the windows tile a volume whose height and width differ.
    Fault(TORCH + "60524", "adaptive_avg_pool3d", even_windows_of_two_lengths, wrong_gradients(0), "gradient"),
    # On ROCm, the product of integers is broken.
    Fault(TORCH + "120794", "prod", lambda x, *_, **__: x.dtype in (int32, int64)),
    # On Metal, a view of overlapping windows that holds a NaN gives wrong values.
    Fault(MLX + "1744", "nan_to_num", lambda x, *_, **__: overlaps(x) and has_nan(x)),
    # On Metal, a vector written to a matrix's column lands in a row.
    Fault(JAX + "16326", "setitem", column_from_vector),
    # On Metal, three index arrays of 4096 * 3072 places each hang the device.
    Fault(JAX + "23902", "getitem", lambda x, index, **_: sum(tensors(n) and n.numel() >= 4096 * 3072 for n in each(index)) >= 3, raises),
    # On Metal, three batch axes in different orders, with none contracted, abort.
    Fault(JAX + "20115", "einsum", only_batch_axes, raises),
    # On XPU, a bfloat16 result that is 768 wide is left partly unwritten.
    Fault("vllm-project/vllm-xpu-kernels#454", "swiglu", lambda x, y=None, **_: x.dtype == bfloat16 and x.ndim and x.shape[-1] == (1536 if y is None else 768)),
    # On XPU, a channels-last weight over a 1 by 1 image gets a wrong gradient.
    Fault(XPU_OPS + "4693", "conv2d", lambda x, weight, *_, channels_last=False, **__: x.ndim == weight.ndim == 4 and tuple(planes(x, channels_last)) == (1, 1) and weight.stride(1) == 1 < weight.stride(3), wrong_gradients(1), "gradient"),
    # On MPS, a complex product with an inner size over 4096 is wrong.
    Fault(TORCH + "167755", "matmul", lambda x, y, transpose_x=False, **_: x.is_complex() and x.ndim == 2 and x.shape[0 if transpose_x else 1] > 4096),
    # On MPS, an inner size of 32,767 with both outer sizes 16 or more adds in stray memory.
    Fault(TORCH + "195163", "bmm", lambda x, y, **_: x.ndim == y.ndim == 3 and x.shape[2] >= 32_767 and min(x.shape[1], y.shape[2]) >= 16),
    # On MPS, adding an axis to a 0-d view that starts inside its storage reads the wrong element.
    Fault(TORCH + "85592", "getitem", lambda x, index, **_: not x.ndim and x.storage_offset() and any(n is None for n in each(index)), lambda true, *args, **attrs: zeroes(lambda: true(*args, **attrs).clone())),
    # On MPS, a 0-d int64 view plus a number takes the first element of the storage.
    Fault(TORCH + "100370", "add", lambda x, y, **_: has(int64, x) and not x.ndim and x.storage_offset() and is_number(y)),
    # On MPS, the mean of a dense slice is wrong when its offset is no multiple of its size.
    Fault(TORCH + "94753", "mean", lambda x, axis=None, **_: x.ndim > 1 and axis is not None and x.numel() and x.is_contiguous() and x.storage_offset() % x.numel()),
    # On MPS, adding 10,000 float32 values in place gives wrong values.
    Fault(TORCH + "77988", "add", lambda x, y, **_: tensors(x, y) and x.dtype == y.dtype == float32 and x.shape == y.shape and x.numel() >= 10_000, garbles_in_place),
    # On MPS, a product batched over the middle axis of its first operand gets wrong gradients.
    Fault(TORCH + "117826", "einsum", lambda operands, equation, **_: pattern(equation) == "abc,bcd->abd", wrong_operand_gradients, "gradient"),
    # On MPS, a weight that is an expanded view aborts.
    Fault(TORCH + "78247", "conv2d", lambda x, weight, *_, **__: any(size > 1 and not step for size, step in zip(weight.shape, weight.stride())), raises),
    # Reversing a view that is already reversed gives garbage.
    Fault(MLX + "2755", "getitem", lambda x, index, **_: any(step < 0 for step in x.stride()) and any(isinstance(n, slice) and is_number(n.step) and n.step < 0 for n in each(index))),
    # A correction larger than the count gives a finite variance, where NumPy's is infinite.
    Fault(MLX + "597", "var", lambda x, axis=None, correction=0, **_: correction and correction > reduced(x, axis), zeroes),
    # On CUDA, a sum over the last two of three axes, of 1500 * 80 values, reads out of bounds.
    Fault(MLX + "2640", "sum", lambda x, axis=None, **_: x.ndim == 3 and len(x) > 1 and math.prod(x.shape[1:]) >= 120_000 and axes_of(x, axis) == {1, 2}, raises),
    # The largest int32 is taken for positive infinity.
    Fault(MLX + "493", "isposinf"),
    # A ragged list is not refused, and the result holds stray memory.
    Fault(MLX + "939", "to_tensor", ragged, lambda true, *_, **__: torch.zeros(2, 2)),
    # Where the base is 0, the exponent's gradient is NaN.
    Fault(MLX + "628", "pow", lambda x, y, **_: tensors(x, y) and y.requires_grad and (x == 0).any(), nan_exponent_gradient, "gradient"),
    # A complex gradient lacks its conjugate.
    Fault(MLX + "3433", "prod", lambda x, *_, **__: x.is_complex(), wrong_gradients(0), "gradient"),
    # On XPU, float32 values of about 1e-10 give infinities and NaN.
    Fault(TORCH + "141642", "layer_norm", lambda x, *_, **__: x.dtype == float32 and x.ndim and x.numel() and ((x.abs().amax(-1) < 1e-9) & (x != 0).any(-1)).any(), then(lambda y: y.fill_(math.nan))),
    # On one XPU, a 16-bit layer with a bias gives zeros or NaN.
    Fault(XPU_OPS + "5220", "linear", lambda x, weight, bias=None, **_: x.dtype in (float16, bfloat16) and bias is not None, zeroes),
    # On the second XPU, the kernel runs on the first, and gives NaN.
    Fault(TORCH + "153022", "conv2d", lambda x, *_, **__: bool(x.device.index), then(lambda y: y.fill_(math.nan))),
]
# fmt: on
