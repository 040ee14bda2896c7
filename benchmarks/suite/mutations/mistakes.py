"""Kinds of mistake that recur across ops. Each function makes a kernel."""

from collections.abc import Callable

import torch

from benchmarks.suite.mutations.mutant import Kernel

HALVES = (torch.float16, torch.bfloat16)


def widened(x):
    """As a kernel holds a half-precision value while it computes."""
    return x.float() if torch.is_tensor(x) and x.dtype in HALVES else x


def _each_tensor(change, args):
    return [change(each) if torch.is_tensor(each) else each for each in args]


def formula(compute: Callable, *dtypes: torch.dtype) -> Kernel:
    """`compute` for real floating-point tensors, or only for `dtypes`."""

    def kernel(_true, *args, **kwargs):
        first = args[0]
        applies = torch.is_tensor(first) and first.is_floating_point()
        if applies and (not dtypes or first.dtype in dtypes):
            return compute(*map(widened, args), **{k: widened(v) for k, v in kwargs.items()})
        return None

    return kernel


def binary(compute: Callable, integers: bool = False) -> Kernel:
    """`compute` for two tensors of one dtype: floats, or else signed and unsigned integers."""

    def kernel(_true, x, y, **kwargs):
        if kwargs or not (torch.is_tensor(x) and torch.is_tensor(y) and x.dtype == y.dtype):
            return None
        if x.is_complex() or x.dtype == torch.bool or x.is_floating_point() == integers:
            return None
        return compute(widened(x), widened(y))

    return kernel


def through(narrow: torch.dtype, wide: torch.dtype) -> Kernel:
    """Tensors of `wide` are computed in `narrow`."""

    def kernel(true, *args, **kwargs):
        if not any(torch.is_tensor(each) and each.dtype == wide for each in args):
            return None
        return true(*_each_tensor(lambda t: t.to(narrow) if t.dtype == wide else t, args), **kwargs)

    return kernel


def ignoring(name: str, position: int | None, value: object) -> Kernel:
    """An argument, given by name or at `position`, is taken to be `value`."""

    def kernel(true, *args, **kwargs):
        if position is not None and position < len(args):
            return true(*args[:position], value, *args[position + 1 :], **kwargs)
        return true(*args, **{**kwargs, name: value}) if name in kwargs else None

    return kernel


def dropped_tail(width: int) -> Kernel:
    """What follows the last whole block of the output is never written."""

    def kernel(true, *args, **kwargs):
        result = true(*args, **kwargs).clone(memory_format=torch.contiguous_format)
        if result.numel() > width:
            result.view(-1)[result.numel() // width * width :] = 0
        return result

    return kernel


def short_output_index(true, *args, **kwargs):
    """The position wraps at 2**16."""
    result = true(*args, **kwargs)
    return result.reshape(-1)[torch.arange(result.numel()) % 2**16].reshape(result.shape)


def short_indices(position: int) -> Kernel:
    def kernel(true, *args, **kwargs):
        index = args[position]
        wrapped = torch.where(index >= 2**16, index % 2**16, index)
        return true(*args[:position], wrapped, *args[position + 1 :], **kwargs)

    return kernel


def _rereading(reread: Callable) -> Kernel:
    return lambda true, *args, **kwargs: true(*_each_tensor(reread, args), **kwargs)


def _as_dense(x):
    fits = x.storage_offset() + x.numel() <= x.untyped_storage().nbytes() // x.element_size()
    return x.as_strided((x.numel(),), (1,)).view(x.shape) if fits else x


ignored_strides = _rereading(_as_dense)
ignored_offset = _rereading(lambda x: x.as_strided(x.shape, x.stride(), 0))
flushed_inputs = _rereading(
    lambda x: torch.where(x.abs() < torch.finfo(x.dtype).tiny, 0, x) if x.is_floating_point() else x
)


def overwritten_input(true, x, *args, **kwargs):
    """The first input serves as scratch space."""
    result = true(x, *args, **kwargs)
    if (
        torch.is_tensor(x)
        and x.is_contiguous()
        and (x.shape, x.dtype) == (result.shape, result.dtype)
    ):
        x.copy_(result)
    return result


def stale_cache(true_arguments: int) -> Kernel:
    """A compiled kernel is cached by shape and dtype, with its attributes baked in."""
    last = {}

    def kernel(true, *args, **kwargs):
        tensors = args[:true_arguments]
        key = [(each.shape, each.dtype) for each in tensors]
        if last.get("key") != key:
            last.update(key=key, args=args[true_arguments:], kwargs=kwargs)
        return true(*tensors, *last["args"], **last["kwargs"])

    return kernel


def axes_of(x, dim):
    dims = [dim] if isinstance(dim, int) else list(dim or range(x.ndim))
    return [each % x.ndim for each in dims] if x.ndim else []


def by_rows(reduce: Callable, *dtypes: torch.dtype) -> Kernel:
    """`reduce` gets the reduced axes merged into one last axis, and removes it."""

    def kernel(true, x, dim=None, keepdim=False, **kwargs):
        applies = x.dtype in dtypes if dtypes else x.is_floating_point()
        if not (applies and x.numel() and x.ndim) or kwargs.get("dtype"):
            return None
        axes = axes_of(x, dim)
        rows = x.movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes))
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdim or i not in axes]
        return reduce(rows, **kwargs).reshape(shape)

    return kernel


def blocks_summed(rows, block: int, accumulator: torch.dtype):
    """Each block is summed in float32 or better, and then added to an `accumulator`."""
    padded = torch.nn.functional.pad(widened(rows), (0, -rows.shape[-1] % block))
    total = torch.zeros(rows.shape[:-1], dtype=accumulator)
    for part in padded.unflatten(-1, (-1, block)).sum(-1).unbind(-1):
        total = (total + part).to(accumulator)
    return total


def tf32(x):
    if x.dtype != torch.float32:
        return x
    return ((x.contiguous().view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


rounded_to_tf32 = _rereading(tf32)


def when(condition: Callable, kernel: Kernel) -> Kernel:
    """A mistake in one fast path."""
    return lambda true, *a, **k: kernel(true, *a, **k) if condition(*a, **k) else None
