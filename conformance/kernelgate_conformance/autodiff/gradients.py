"""The right answers for a vector-Jacobian product."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, Holds, Near
from kernelgate_conformance.autodiff import definitions
from kernelgate_conformance.autodiff.bounded import Arithmetic, Bounded, size
from kernelgate_conformance.autodiff.tape import pull_back
from kernelgate_conformance.autodiff.traced import Traced
from kernelgate_conformance.device.messages import NUMBER, Tensor, leaves, map_leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.judging.bounds import TF32_ERROR
from kernelgate_conformance.spec import Context, Op, widen


def differentiable_inputs(call: Call) -> list[int]:
    """Positions among the leaves of the call's inputs."""
    found = [(i, x) for i, x in enumerate(leaves(call.args)) if isinstance(x, Tensor)]
    return [i for i, x in found if DTYPES[x.dtype].is_inexact and x.layout != NUMBER]


def _inputs(call: Call) -> list[Tensor]:
    return [leaves(call.args)[position] for position in call.options["wrt"]]


def trace(op: Op, call: Call, case: Context, arithmetic: Arithmetic) -> tuple[list[Any], list[Any]]:
    """The leaves of the call's inputs and the op's outputs, Traced where they are floats."""

    def lifted(leaf: Any) -> Any:
        if isinstance(leaf, Tensor) and DTYPES[leaf.dtype].is_inexact:
            return Traced(arithmetic.exact(widen(leaf)))
        return widen(leaf)

    args = map_leaves(lifted, call.args)
    steps = [each.step if isinstance(each, Traced) else None for each in leaves(args)]
    return steps, definitions.outputs(op, args, widen(call.attrs), case)


def _gradients(
    op: Op, call: Call, case: Context, arithmetic: Arithmetic, cotangents: Sequence[Any]
) -> list[Bounded]:
    steps, outputs = trace(op, call, case, arithmetic)
    seeds = []
    for output, cotangent in zip(outputs, cotangents, strict=False):
        if isinstance(output.exact, Traced) and cotangent is not None:
            undefined = np.isnan(output.exact) | (output.free is not None and output.free)
            seed = arithmetic.exact(cotangent).loosened(np.where(undefined, np.inf, 0))
            seeds.append((output.exact.step, seed))
            # Where an element may come from another source, so may its cotangent go there.
            for other in (each for each in output.also if isinstance(each, Traced)):
                doubt = Bounded(
                    0 * cotangent, size(cotangent) * (other != output.exact), arithmetic
                )
                seeds += [(other.step, doubt), (output.exact.step, doubt)]
    return pull_back(seeds, [steps[position] for position in call.options["wrt"]])


def growth_in(case: Context) -> Callable[[Any], Any]:
    """exp, and much else, makes values near zero all but equal, so their roundings correlate."""
    if case.classes.get("values") == "near-zero":
        return replace(case, classes={"values": "constant"}).growth
    return case.growth


def near(number: Bounded, dtype: str, under_tf32: Bounded | None = None) -> Near:
    """Where the exact value or its bound is not finite, there is no answer to hold a kernel to."""
    free = ~(np.isfinite(number.value) & np.isfinite(number.error))
    error = np.where(free, 0, number.error)
    products = None if under_tf32 is None else (under_tf32.error - number.error) / TF32_ERROR
    return Near(
        number.value, absolute=error, products=products, free=free, signed_zero=False, dtype=dtype
    )


def with_tf32(arithmetic: Arithmetic) -> Arithmetic | None:
    """The arithmetic of the TF32 profile, if it could change what was just computed."""
    if arithmetic.multiplied_matrices and (arithmetic.storage or arithmetic.dtype).precision == 24:
        return replace(arithmetic, product_error=TF32_ERROR)
    return None


def gradient_answers(op: Op, call: Call, case: Context) -> list[Answer]:
    """The call's options hold `wrt`, positions among its inputs' leaves, and `cotangents`."""
    inputs = _inputs(call)
    tensors = [x for x in leaves([call.args, call.options]) if isinstance(x, Tensor)]
    floats = [DTYPES[each.dtype] for each in tensors if DTYPES[each.dtype].is_inexact]
    arithmetic = Arithmetic(min(floats, key=lambda x: (x.precision, x.is_float)), growth_in(case))
    if op.gradient and op.gradient.fused and (narrow := arithmetic.dtype).precision < 24:
        arithmetic = replace(arithmetic, dtype=narrow.accumulator, storage=narrow)
    cotangents = widen(call.options["cotangents"])
    found = _gradients(op, call, case, arithmetic, cotangents)
    coarse: Sequence[Bounded | None] = [None] * len(found)
    if tf32 := with_tf32(arithmetic):
        coarse = _gradients(op, call, case, tf32, cotangents)
    answers = [near(*each) for each in zip(found, (x.dtype for x in inputs), coarse, strict=True)]
    if op.gradient and op.gradient.ties and len(inputs) == len(differentiable_inputs(call)):
        return _allowing_ties(op, call, case, replace(arithmetic, kinks=False), answers)
    return [*answers]


def _allowing_ties(
    op: Op, call: Call, case: Context, arithmetic: Arithmetic, answers: list[Near]
) -> list[Answer]:
    """Equal elements may share their gradient in any way, but must receive it once in all."""
    cotangents = widen(call.options["cotangents"])
    sizes = [None if each is None else np.abs(each) for each in cotangents]
    exact, reach = (_gradients(op, call, case, arithmetic, x) for x in (cotangents, sizes))
    groups = _equal_elements(call)
    if not groups.size:
        return [*answers]

    def totals(parts: Sequence[Any]) -> Any:
        return np.bincount(groups, np.concatenate([np.ravel(x) for x in parts]).astype(float))

    most, counts = totals([each.value for each in reach]), np.bincount(groups)
    if op.gradient and op.gradient.ties == "along-axis":
        slack = np.where(counts > 1, 2 * most, 0)[groups].reshape(answers[0].exact.shape)
        answers = [replace(answers[0], absolute=answers[0].absolute + slack)]
    allowed = totals([each.errors for each in reach]) + (4 * arithmetic.dtype.eps) * most
    allowed += counts * (np.finfo(float).eps * most + size(arithmetic.dtype.ulp(0.0)))
    allowed[totals([~np.isfinite(x.data) for x in _inputs(call)]) > 0] = np.inf
    wanted = totals([each.value for each in exact])
    return [*answers, Holds(ties_share_one_gradient, groups, wanted, allowed)]


def _equal_elements(call: Call) -> Any:
    """A group's number for each input element. With an axis, a group keeps to one line."""
    arrays = [each.data for each in _inputs(call)]
    values = np.concatenate([each.ravel() for each in arrays])
    least = DTYPES[_inputs(call)[0].dtype].accumulator.smallest_normal
    values = np.where(np.abs(values) < least, 0, values)  # as a backend that flushes sees them
    groups = np.unique(values, return_inverse=True, equal_nan=False)[1]
    if call.attrs.get("axis") is not None and arrays[0].ndim and values.size:
        shape = np.max(arrays[0], call.attrs["axis"], keepdims=True).shape
        lines = np.broadcast_to(np.arange(np.prod(shape)).reshape(shape), arrays[0].shape)
        groups = np.unique(lines.ravel() * values.size + groups, return_inverse=True)[1]
    return groups


def ties_share_one_gradient(
    outputs: list[Any], groups: Any, wanted: Any, allowed: Any
) -> str | None:
    got = np.bincount(groups, np.concatenate([each.ravel() for each in outputs]).astype(float))
    wrong = ~(np.abs(got - wanted) <= allowed) & (np.bincount(groups) > 1) & np.isfinite(allowed)
    if not wrong.any():
        return None
    group = int(np.argmax(wrong))
    return (
        f"the gradients of {np.sum(groups == group)} equal elements add up to {got[group]:.6g},"
        f" wanted {wanted[group]:.6g}: that is no subgradient"
    )
