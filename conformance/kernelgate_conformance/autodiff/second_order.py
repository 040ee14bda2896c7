"""The right answers for the gradient of a gradient, as a gradient penalty needs it.

With g the vector-Jacobian product for cotangents v, the device differentiates <g, u> in the inputs
and in v. Those are the derivatives along u of g, and of the op itself.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, Near, Shaped
from kernelgate_conformance.autodiff.gradients import gradient_answers
from kernelgate_conformance.device.messages import leaves, map_leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.judging.bounds import allowed_error, unspecified
from kernelgate_conformance.spec import Context, Op, widen


def second_gradient_answers(op: Op, call: Call, case: Context) -> list[Answer]:
    """For each input in `wrt`, and then for each cotangent."""
    step = 2.0 ** -(case.dtype.precision // 3)
    lines = zip(*(_at(op, _moved(call, n * step), case) for n in (-1, 0, 1)), strict=True)
    return [_slope(before, here, after, step, case) for before, here, after in lines]


def _moved(call: Call, distance: float) -> Call:
    """Its values are no longer ones that the dtype holds, which a reference does not mind."""
    given = leaves(call.args)
    for place, direction in zip(call.options["wrt"], call.options["directions"], strict=True):
        data = widen(given[place]) + distance * widen(direction)
        given[place] = replace(given[place], data=np.asarray(data))
    stream = iter(given)
    return replace(call, inputs=map_leaves(lambda _: next(stream), call.inputs))


def _at(op: Op, call: Call, case: Context) -> list[Any]:
    outputs = [x for x in op.answers(call, case) if isinstance(x, Near | Shaped)]
    pulled = [x for x, v in zip(outputs, call.options["cotangents"], strict=False) if v is not None]
    return [x for x in (*gradient_answers(op, call, case), *pulled) if isinstance(x, Near)]


def _slope(before: Near, here: Near, after: Near, step: float, case: Context) -> Near:
    """A kernel may be as far off as a difference quotient of valid answers is.

    The gap between the two one-sided quotients covers truncation, and any kink within a step.
    """
    exact = (after.exact - before.exact) / (2 * step)
    dtype, line = DTYPES[here.dtype or case.dtype.name], (before, here, after)
    rounding = sum(allowed_error(x, dtype)[0] for x in line) / step
    gap = np.abs(after.exact - 2 * here.exact + before.exact) / step
    free = ~np.isfinite(exact + gap + rounding)
    for each in line:
        free = free | unspecified(each, dtype)
    # Where the curvature is zero, the gap says nothing of the next term.
    truncation = gap + step * np.max(np.where(free, 0, np.abs(exact)), initial=0)
    products = None if here.products is None else np.abs(here.products) / step
    allowed = rounding + truncation
    return Near(
        exact, absolute=allowed, products=products, free=free, signed_zero=False, dtype=dtype.name
    )
