"""The second sample: 80 reports."""

import math

import ml_dtypes
import numpy as np
import torch
from torch import bfloat16, complex64, float16, float32, float64, int32, int64

from benchmarks.suite.reported_bugs.fault import Fault, always, raises, tensors, where

FLOAT32 = torch.finfo(float32)


def each(value):
    return list(value) if isinstance(value, (list, tuple)) else [value]


def has(dtype, *values):
    return any(tensors(value) and value.dtype == dtype for value in values)


def has_nan(*values):
    return any(tensors(value) and value.isnan().any() for value in values)


def integral(x):
    return not (x.is_floating_point() or x.is_complex())


def axes_of(x, axis):
    return (
        {n % x.ndim for n in (range(x.ndim) if axis is None else each(axis))} if x.ndim else set()
    )


def reduced(x, axis):
    return math.prod(x.shape[n] for n in axes_of(x, axis))


def rows(x):
    return math.prod(x.shape[:-1])


def zeroes(true, *args, **attrs):
    return true(*args, **attrs).zero_()


def patches(condition, value):
    """Writes the value wherever the condition holds of the positional arguments."""

    def effect(true, *args, **attrs):
        mask = condition(*args)
        return true(*args, **attrs).masked_fill_(mask, value)

    return effect


def wrong_gradients(*places):
    def effect(true, *args, **attrs):
        for place in places:
            if tensors(args[place]) and args[place].requires_grad:
                args[place].register_hook(lambda found: found + 1)
        return true(*args, **attrs)

    return effect


def no_gradient_where(condition):
    def effect(true, x, *rest, **attrs):
        if x.requires_grad:
            x.register_hook(lambda found: found.masked_fill(condition(x.detach()), 0))
        return true(x, *rest, **attrs)

    return effect


def on_cotangent(hook):
    def effect(true, *args, **attrs):
        result = true(*args, **attrs)
        if each(result)[0].requires_grad:
            each(result)[0].register_hook(hook)
        return result

    return effect


def fails_if_differentiated_again(cotangent):
    if torch.is_grad_enabled():
        raise RuntimeError("the second-order kernel failed")


class Stretch(torch.autograd.Function):
    """A broadcast whose gradient is added up one term at a time in 16 bits."""

    @staticmethod
    def forward(context, x, shape):
        context.shape = x.shape
        return x.expand(shape).clone()

    @staticmethod
    def backward(context, found):
        if not found.numel():
            return found.new_zeros(context.shape), None
        padded = (1,) * (found.ndim - len(context.shape)) + tuple(context.shape)
        axes = [n for n in range(found.ndim) if padded[n] != found.shape[n]]
        terms = found.movedim(axes, list(range(len(axes)))).reshape(-1, math.prod(padded))
        narrow = np.float16 if found.dtype == float16 else ml_dtypes.bfloat16
        total = np.add.accumulate(terms.detach().float().numpy().astype(narrow), dtype=narrow)[-1]
        return torch.from_numpy(total.astype(np.float32)).to(found.dtype).reshape(
            context.shape
        ), None


def stretches_operands(true, x, y, **attrs):
    shape = torch.broadcast_shapes(x.shape, y.shape)
    return true(Stretch.apply(x, shape), Stretch.apply(y, shape), **attrs)


class NeedsFirstCotangent(torch.autograd.Function):
    @staticmethod
    def forward(context, *outputs):
        context.set_materialize_grads(False)
        return tuple(output.clone() for output in outputs)

    @staticmethod
    def backward(context, *found):
        if found[0] is None:
            raise RuntimeError("the kernel failed")
        return found


def float32_limits(true, x, min=None, max=None, **attrs):
    return true(x, min=min, max=max, **attrs).clamp_(
        FLOAT32.min if min is None else -math.inf, FLOAT32.max if max is None else math.inf
    )


def fixed_point(true, operands, equation):
    def rounded(x):
        if not x.numel() or not x.isfinite().all() or x.abs().max() < 1e-30:
            return x
        step = x.abs().max() / 32_767
        return (x / step).round() * step

    return true([rounded(x) for x in operands], equation=equation)


def by_reciprocal(true, x, y, **attrs):
    product = x.float() * torch.tensor(float(y), dtype=float32).reciprocal()
    return true(x, y, **attrs).copy_(product)


def flat_plane(x, *_, channels_last=False, **__):
    if x.dtype != float32 or x.ndim < 3 or not x.numel():
        return False
    planes = (x.movedim(-1, 1) if channels_last else x).flatten(2)
    first = planes[..., :1]
    return (
        planes.shape[-1] >= 256 * 256
        and ((planes == first) & (first != first.round())).all(-1).any()
    )


def reads_twice(x, index, **_):
    if not any(tensors(part) or isinstance(part, list) for part in each(index)):
        return False
    try:
        places = torch.arange(x.numel()).view(x.shape)[index]
    except (IndexError, RuntimeError, TypeError, ValueError):
        return False
    return places.unique().numel() < places.numel()


def far_logits(x, *_, axis=-1, **__):
    return (
        x.is_floating_point()
        and x.numel()
        and -x.ndim <= axis < x.ndim
        and (x.amax(axis) - x.amin(axis) > 64).any()
    )


def floors_logits(true, x, *rest, axis, **attrs):
    return true(torch.maximum(x, x.amax(axis, keepdim=True) - 64), *rest, axis=axis, **attrs)


def window_too_large(x, weight, *_, padding=0, dilation=1, channels_last=False, **__):
    if not channels_last or isinstance(padding, str) or x.ndim != 4 or weight.ndim != 4:
        return False
    sides = zip(x.shape[1:3], weight.shape[2:], each(padding) * 2, each(dilation) * 2)
    return any(step * (taps - 1) + 1 > size + 2 * pad for size, taps, pad, step in sides)


def uneven_padding(x, weight, *_, padding=0, dilation=1, **__):
    if isinstance(padding, str):
        return padding == "same" and any(
            step * (taps - 1) % 2 for taps, step in zip(weight.shape[2:], each(dilation) * 3)
        )
    flat = [n for part in each(padding) for n in each(part)]
    return len(flat) == 6 and flat[::2] != flat[1::2]


def one_storage(x, y, **_):
    return (
        tensors(x, y)
        and x.numel()
        and y.numel()
        and x.untyped_storage().data_ptr() == y.untyped_storage().data_ptr()
        and x.storage_offset() != y.storage_offset()
    )


def skips_nan(value):
    return lambda true, x, **attrs: true(x.masked_fill(x.isnan(), value), **attrs)


def subnormal(x):
    return (x != 0) & (x.abs() < FLOAT32.tiny)


def nan_once_in(draws):
    left = [draws]

    def effect(true, *args, **attrs):
        result = true(*args, **attrs)
        for part in each(result):
            if left[0] < part.numel():
                part[np.unravel_index(left[0], part.shape)] = math.nan
            left[0] = (left[0] - part.numel()) % draws
        return result

    return effect


def other_operand(true, x, y, **attrs):
    other = torch.fmin(x, y)
    return true(x, y, **attrs).copy_(other)


def overtaken_write():
    waiting = []

    def effect(true, x, *args, **attrs):
        given = dict(zip(("index", "value"), args), **attrs)
        result = true(x, *args, **attrs)
        for earlier, index in waiting:
            if earlier is x:
                result[index] = given["value"]
        waiting[:] = [(result, given["index"])]
        return result

    return effect


def number_to_one_place(x, *args, **attrs):
    given = dict(zip(("index", "value"), args), **attrs)
    parts = each(given.get("index"))
    return (
        isinstance(given.get("value"), (int, float))
        and len(parts) == x.ndim
        and all(type(part) is int for part in parts)
    )


def singular(x, **_):
    x = x.detach()
    return (
        x.dtype == float64
        and x.ndim > 1
        and x.numel()
        and x.isfinite().all()
        and (torch.linalg.matrix_rank(x) < x.shape[-1]).any()
    )


def one_pass(true, x, axis, unbiased, keepdim, **out):
    count = reduced(x, axis)
    spread = (x * x).mean(axis, keepdim=keepdim) - x.mean(axis, keepdim=keepdim) ** 2
    result = true(x, axis=axis, unbiased=unbiased, keepdim=keepdim, **out)
    return result.copy_((spread * (count / (count - unbiased))).sqrt())


def nan_bound(*args, **attrs):
    return any(
        (isinstance(value, float) and math.isnan(value)) or has_nan(value)
        for value in (*args, *attrs.values())
    )


PADDLE, PLUGINS, TORCH, MLX = (
    "PaddlePaddle/Paddle#",
    "PaddlePaddle/PaddleCustomDevice#",
    "pytorch/pytorch#",
    "ml-explore/mlx#",
)

# fmt: off
FAULTS = [
    # With 2**31 elements the kernel never starts, and nothing is written.
    Fault(PADDLE + "73258", "pow", lambda x, y, **_: tensors(x) and x.numel() >= 2**31, zeroes),
    # On Windows a count is copied at the wrong width, so no place is ever written.
    Fault(PADDLE + "44181", "nonzero", always, zeroes),
    # For a 1 by 1 system, the matrix's gradient is arbitrary.
    Fault(PADDLE + "57863", "triangular_solve", lambda x, *_, **__: x.shape[-2:] == (1, 1), wrong_gradients(0), "gradient"),
    # Along an axis other than the last, with 1280 * 1280 lanes, the sums are wrong.
    Fault(PADDLE + "41170", "cumsum", lambda x, axis, **_: x.ndim > 1 and isinstance(axis, int) and axis % x.ndim != x.ndim - 1 and x.numel() >= 1280**2 * max(reduced(x, axis), 1)),
    # Where an axis of size 1 is stretched, a bfloat16 gradient is added up in bfloat16.
    Fault(PADDLE + "74198", "multiply", lambda x, y, **_: tensors(x, y) and x.dtype == y.dtype == bfloat16 and any(a != b for a, b in zip(x.shape[::-1], y.shape[::-1])), stretches_operands, "gradient"),
    # A NaN comes out as 0.
    Fault(PADDLE + "29912", "elu", lambda x, **_: has_nan(x), where(torch.isnan, 0)),
    # A float32 NaN comes out as 0.
    Fault(PADDLE + "79459", "heaviside", lambda x, y, **_: has(float32, x) and has_nan(x), patches(lambda x, y: x.isnan(), 0)),
    # A vector that holds a NaN gets 0 for its median.
    Fault(PADDLE + "74239", "nanmedian"),
    # On XPU, operands of two float types raise an error.
    Fault(PADDLE + "79068", "matmul", lambda x, y, **_: x.dtype != y.dtype and x.is_floating_point() and y.is_floating_point(), raises),
    # On the first XPU, every call fails while it falls back to the CPU.
    Fault(PADDLE + "55959", "linspace", always, raises),
    # On NPU, float16 gradients with a float32 scale raise an error.
    Fault(PADDLE + "45928", "check_finite_and_unscale", lambda grads, scale, **_: has(float16, *grads) and has(float32, scale), raises),
    # The unbiased variance of one value is 0 where it should be NaN.
    Fault(PADDLE + "72879", "var", lambda x, axis, unbiased=True, **_: unbiased and reduced(x, axis) == 1, zeroes),
    # In float64, a bound that is left out becomes float32's limit.
    Fault(PADDLE + "73492", "clip", lambda x, min=None, max=None, **_: x.dtype == float64 and (min is None) != (max is None), float32_limits),
    # Axes given in falling order are swapped, which mirrors the offset.
    Fault(PADDLE + "73018", "trace", lambda x, offset, axis1, axis2, **_: x.ndim > 1 and offset and axis1 % x.ndim > axis2 % x.ndim, lambda true, x, offset, **axes: true(x, offset=-offset, **axes)),
    # With no eps, the gradient outside [0, 1] is 0 where it should be NaN.
    Fault(PADDLE + "72973", "logit", lambda x, eps=None, **_: eps is None and x.is_floating_point() and ((x < 0) | (x > 1)).any(), no_gradient_where(lambda x: (x < 0) | (x > 1)), "gradient"),
    # On older XPUs, float32 products are taken in 16-bit fixed point.
    Fault(PADDLE + "79006", "einsum", lambda operands, *_, **__: len(operands) > 1 and all(x.dtype == float32 for x in operands), fixed_point),
    # On XPU, bfloat16 products of 15296 * 160 * 1280 terms and more are far off.
    Fault(PADDLE + "78635", "fused_linear", lambda x, weight, *_, **__: x.dtype == bfloat16 and rows(x) * weight.numel() >= 15_296 * 160 * 1280),
    # On XPU, the gradient of an integer mean is wrong.
    Fault(PADDLE + "79000", "mean", lambda x, **_: x.dtype in (int32, int64), wrong_gradients(0), "gradient"),
    # Dividing by a Python number multiplies by its float32 reciprocal, so n / n can miss 1.
    Fault(PADDLE + "45422", "divide", lambda x, y, **_: tensors(x) and x.dtype in (int64, float32) and isinstance(y, (int, float)) and y != 0, by_reciprocal),
    # A constant float32 plane of 256 * 256 gets an inexact mean, and comes out near 1 and not 0.
    Fault(PADDLE + "30502", "instance_norm", flat_plane),
    # The second-order gradient cannot be computed.
    Fault(PADDLE + "52870", "multiply", lambda x, y, **_: tensors(x, y), on_cotangent(fails_if_differentiated_again), "gradient"),
    # The distance between equal tensors has a NaN gradient.
    Fault(PADDLE + "32448", "dist", kind="gradient"),
    # On XPU, a negative axis raises an error.
    Fault(PADDLE + "38481", "mean", lambda x, axis, **_: any(isinstance(n, int) and n < 0 for n in each(axis)), raises),
    # On XPU, an expert with no tokens leaves its block of a grouped product unwritten.
    Fault(PADDLE + "78500", "batched_gemm"),
    # On Iluvatar, int64 values are counted wrongly.
    Fault(PLUGINS + "1849", "bincount", lambda x, *_, **__: x.dtype == int64),
    # On XPU, a float32 product with transpose_y crashes; inner is what exposed it.
    Fault(PADDLE + "78958", "matmul", lambda x, y, transpose_y=False, **_: transpose_y and x.dtype == float32, raises),
    # On XPU, int64 powers are garbage.
    Fault(PADDLE + "78943", "pow", lambda x, y, **_: has(int64, x, y) and all(integral(n) if tensors(n) else isinstance(n, int) for n in (x, y))),
    # On XPU, a place that a tensor index reads twice loses part of its gradient.
    Fault(PADDLE + "78772", "getitem", reads_twice, wrong_gradients(0), "gradient"),
    # A logit more than 64 below the largest is raised to that floor, so the loss is too small.
    Fault(PADDLE + "54107", "cross_entropy", far_logits, floors_logits),
    # On XPU, labels equal to an ignore_index other than -100 still count.
    Fault(PADDLE + "78656", "cross_entropy", lambda x, label, *_, ignore_index=-100, **__: integral(label) and ignore_index not in (None, -100) and (label == ignore_index).any()),
    # An in-place cast of a view leaves its base reading the new bits as the old type.
    Fault(PADDLE + "72654", "cast_"),
    # Channels-last, a dilated window larger than the image is not refused, and the process dies.
    Fault(PADDLE + "76955", "conv2d", window_too_large, lambda true, x, *_, **__: x.new_zeros(0)),
    # The mean of integers or booleans is computed in their own type, and is wrong.
    Fault(PADDLE + "73320", "mean", lambda x, **_: integral(x)),
    # A 16-bit gradient is added up in 16 bits.
    Fault(PADDLE + "72992", "expand", lambda x, *_, **__: x.dtype in (float16, bfloat16), lambda true, x, *rest, **attrs: Stretch.apply(x, true(x, *rest, **attrs).shape), "gradient"),
    # The gradient at a NaN is 0.
    Fault(PADDLE + "65999", "relu", lambda x, **_: has_nan(x), no_gradient_where(torch.isnan), "gradient"),
    # Past a 32-bit index, the backward pass hangs.
    Fault(PADDLE + "74332", "nansum", lambda x, **_: x.numel() >= 2**31, raises, "gradient"),
    # Inputs of too low a rank, with parents out of range, crash the process.
    Fault(PADDLE + "33382", "gather_tree"),
    # The backward pass finds no kernel, since it is registered under another name.
    Fault(PADDLE + "61789", "view", kind="gradient"),
    # With a 0-d index, the gradient is wrong.
    Fault(PADDLE + "79773", "gather", lambda x, index, *_, **__: tensors(index) and not index.ndim, wrong_gradients(0), "gradient"),
    # In float64, the result is infinite once exp(x) is, though it fits up to about 713.98.
    Fault(PADDLE + "79618", "i0", lambda x, **_: x.dtype == float64 and (x.abs() > 709.79).any(), patches(lambda x: x.abs() > 709.79, math.inf)),

    # On MPS, two operands at different offsets of one storage give a wrong product.
    Fault(TORCH + "91065", "multiply", one_storage),
    # On MPS, strides that differ between height and width give wrong values.
    Fault(TORCH + "83180", "conv2d", lambda *_, stride=1, **__: len(set(each(stride))) > 1),
    # A 0-d host tensor times a tensor on the second GPU gives that tensor back.
    Fault(TORCH + "42161", "multiply", lambda x, y, **_: tensors(x, y) and not x.ndim and x.device.type == "cpu" and bool(y.device.index), lambda true, x, y, **_: y.clone()),
    # Adding 2**19 float16 values into a few places drifts far from the sum.
    Fault(TORCH + "156173", "index_put", lambda x, *rest, accumulate=False, **attrs: accumulate and x.dtype == float16 and any(has(float16, n) and n.numel() >= max(2**19, x.numel() + 1) for n in (*rest, *attrs.values()))),
    # On MPS, with 512 rows and 50,257 outputs, the input's gradient is off.
    Fault(TORCH + "153957", "linear", lambda x, weight, *_, **__: weight.ndim == 2 and weight.shape[1] >= 50_257 and rows(x) >= 512, wrong_gradients(0), "gradient"),
    # On MPS, the backward pass raises an error when the input is a vector.
    Fault(TORCH + "79784", "linear", lambda x, *_, **__: x.ndim == 1, raises, "gradient"),
    # On MPS, a one-column product whose cotangent has stride 0 gets zero gradients.
    Fault(TORCH + "180201", "matmul", lambda x, y, **_: x.ndim == y.ndim == 2 and y.shape[1] == 1 < x.shape[0], on_cotangent(lambda found: found * 0 if found.stride(0) == 0 else None), "gradient"),
    # On MPS, the gradients of a batch of float32 systems are wrong for both operands.
    Fault(TORCH + "175192", "solve", lambda x, *_, **__: x.dtype == float32 and x.ndim > 2, wrong_gradients(0, 1), "gradient"),
    # On MPS, the backward pass fails when only the final states get a gradient.
    Fault(TORCH + "96416", "lstm", always, lambda true, *args, **attrs: list(NeedsFirstCotangent.apply(*true(*args, **attrs))), "gradient"),
    # On MPS, the parameters' gradients are wrong when the input needs none.
    Fault(TORCH + "183825", "layer_norm", lambda x, weight, bias, **_: not x.requires_grad and any(tensors(n) and n.requires_grad for n in (weight, bias)), wrong_gradients(1, 2), "gradient"),
    # On ROCm, 768 one-channel filters of 16 by 16 at stride 10 give wrong values.
    Fault(TORCH + "102968", "conv2d", lambda x, weight, *_, stride=1, **__: weight.ndim == 4 and weight.shape[0] >= 768 and weight.shape[1] == 1 and min(weight.shape[2:]) >= 16 and min(each(stride), default=1) >= 10),
    # Statistics of mismatched shapes are read out of bounds, and the device faults.
    Fault("intel/torch-xpu-ops#4480", "batch_norm_gather_stats"),
    # On XPU, Euclidean distances computed without a product differ from the CPU's.
    Fault("intel/torch-xpu-ops#878", "cdist"),
    # On Metal, the maximum passes over a NaN.
    Fault(MLX + "577", "max", lambda x, **_: x.is_floating_point() and has_nan(x), skips_nan(-math.inf)),
    # On Metal, the sum of all of 10,000 booleans is wrong.
    Fault("ml-explore/mlx-examples#951", "sum", lambda x, axis, **_: x.dtype == torch.bool and reduced(x, axis) == x.numel() >= 10_000),
    # On Metal, a window of 182 by 182 gives wrong values.
    Fault(MLX + "2504", "conv2d", lambda x, weight, *_, **__: math.prod(weight.shape[2:]) >= 182**2),
    # Padding that differs between the two ends of an axis gives wrong values.
    Fault(MLX + "2038", "conv3d", uneven_padding),
    # On Metal, a float32 subnormal counts as 0, so the wrong place wins.
    Fault(MLX + "1895", "argmin", lambda x, **_: x.dtype == float32 and subnormal(x).any(), lambda true, x, **attrs: true(x.masked_fill(subnormal(x), 0), **attrs)),
    # On Metal, every integer is said to be in the set.
    Fault("jax-ml/jax#17590", "isin"),
    # On Metal, an index out of range yields 0 and not the fill value, NaN.
    Fault("jax-ml/jax#16899", "take"),
    # On MPS, about one float32 draw in eight million is NaN.
    Fault(TORCH + "89127", "normal", lambda *_, dtype=None, **__: dtype == float32, nan_once_in(2**23)),
    # On MPS, a NaN between two bounds comes out as the lower one.
    Fault(TORCH + "122710", "clip", lambda x, min=None, max=None, **_: min is not None and max is not None and x.is_floating_point() and has_nan(x), lambda true, x, *rest, **attrs: true(x.masked_fill(x.isnan(), -math.inf), *rest, **attrs)),
    # On MPS, a NaN loses to the other operand.
    Fault(TORCH + "143976", "minimum", lambda x, y, **_: tensors(x, y) and has_nan(x, y), other_operand),
    # On XPU, a float32 product over a million values drifts by half a percent.
    Fault("intel/torch-xpu-ops#3329", "cumprod", lambda x, axis, **_: x.dtype == float32 and reduced(x, axis) >= 10**6, lambda true, x, **attrs: true(x, **attrs).mul_(1.005)),
    # On MPS, the maximum of a whole int64 tensor is 0.
    Fault(TORCH + "90273", "max", lambda x, axis, **_: x.dtype == int64 and reduced(x, axis) == x.numel() > 1, zeroes),
    # On MPS, an output that is not contiguous gets wrong values.
    Fault(TORCH + "146085", "bitwise_and", lambda *_, out=None, **__: tensors(out) and not out.is_contiguous()),
    # On MPS, operands of two float types give garbage.
    Fault(TORCH + "149951", "fmax", lambda x, y, **_: tensors(x, y) and x.dtype != y.dtype and x.is_floating_point() and y.is_floating_point()),
    # On MPS, of two numbers written in a row to one tensor, the second lands in both places.
    Fault(TORCH + "122016", "setitem", number_to_one_place, overtaken_write()),
    # On CUDA, 2048 to 512 channels with a 3 by 1 by 1 window reads out of bounds.
    Fault(TORCH + "51333", "conv3d", lambda x, weight, *_, **__: weight.shape[2:] == (3, 1, 1) and weight.shape[0] >= 512 and weight.shape[1] >= 2048, raises),
    # On CUDA, 2**32 elements crash the device.
    Fault(TORCH + "190964", "prod", lambda x, **_: x.numel() >= 2**32, raises),
    # On XPU, choosing among 4096 values or more fails.
    Fault(TORCH + "191871", "topk", lambda x, *_, axis=-1, **__: reduced(x, axis) >= 4096, raises),
    # On Metal, complex64 has no kernel, and raises an error.
    Fault(MLX + "2098", "sqrt", lambda x, **_: x.dtype == complex64, raises),
    # With cuDNN, the second-order gradient is broken.
    Fault(TORCH + "4569", "batch_norm", always, on_cotangent(fails_if_differentiated_again), "gradient"),
    # On CUDA, the gradient at a singular float64 matrix reads out of bounds.
    Fault(TORCH + "72203", "det", singular, raises, "gradient"),
    # On MPS, a training step with an input of rank 5 aborts.
    Fault(TORCH + "114942", "linear", lambda x, *_, **__: x.ndim >= 5, raises, "gradient"),
    # On MPS, an input of rank 3 whose first two strides multiply past 2**31 aborts.
    Fault(TORCH + "113586", "linear", lambda x, *_, **__: x.ndim == 3 and x.stride(0) * x.stride(1) > 2**31, raises),
    # Close float32 values give NaN, as the mean square less the squared mean does.
    Fault(MLX + "1302", "std", lambda x, axis, **_: x.dtype == float32 and reduced(x, axis) > 1, one_pass),
    # A float32 NaN cast to int32 becomes 0, unlike NumPy's.
    Fault(MLX + "528", "cast", lambda x, dtype, **_: x.dtype == float32 and dtype == int32 and has_nan(x), where(torch.isnan, 0)),
    # A NaN bound or step gives an empty result and no error.
    Fault(MLX + "529", "arange", nan_bound, lambda true, *_, dtype=None, **__: torch.empty(0, dtype=dtype)),
    # A NaN is passed over, where NumPy returns its place.
    Fault(MLX + "535", "argmax", lambda x, **_: x.is_floating_point() and has_nan(x), skips_nan(-math.inf)),
]
# fmt: on
