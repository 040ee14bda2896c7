"""Says whether the kernel or the reference is wrong about a failing element."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp

from kernelgate_conformance.answers import Near, Shaped
from kernelgate_conformance.device.messages import Response
from kernelgate_conformance.dtypes import DTYPES, DType
from kernelgate_conformance.judge import Failure, Trial
from kernelgate_conformance.judging.bounds import allowed_error
from tools.audit import recompute

CONFIRMED = "the kernel is wrong"


@dataclass
class Verdict:
    finding: str
    evidence: str = ""


def _within(value: Any, low: Any, high: Any, allowed: Any, dtype: DType) -> bool:
    """Whether `value` is that close to the interval. Past the dtype's range, all is infinity."""
    if isinstance(value, mp.mpc) or isinstance(low, mp.mpc):
        return bool(abs(value - low) <= allowed)
    if any(map(mp.isnan, (value, low, high))):
        return bool(mp.isnan(value) and (mp.isnan(low) or mp.isnan(high)))
    low, high = sorted((low, high))
    if dtype.is_inexact and max(min(value, high), -max(value, low)) > dtype.max:
        return True
    return bool(low - allowed <= value <= high + allowed)


def _wrapped(exact: Any, dtype: DType) -> Any:
    if dtype.is_inexact or dtype.name == "bool":
        return exact
    return (int(exact) - dtype.min) % (dtype.max - dtype.min + 1) + dtype.min


def examine(trial: Trial, response: Response, failure: Failure) -> Verdict:
    """The failure is one of an element: of its value, its class or its zero's sign."""
    assert failure.place is not None
    op, (output, index) = trial.case.op.name, failure.place
    if op not in recompute.DEFINITIONS:
        return Verdict("no definition")
    tensor = (response.again if "(second run" in failure.reason else response.outputs)[output]
    near = [each for each in trial.answers if isinstance(each, Near | Shaped)][output]
    question = (op, trial.call, trial.backend.conventions.get(op, {}), output, index)
    got, wanted, dtype = tensor.data[index], np.asarray(near.exact)[index], DTYPES[tensor.dtype]
    with mp.workprec(recompute.BITS), np.errstate(all="ignore"):
        if failure.kind == "zero-sign":
            low = high = float(recompute.signed_zero(*question))
            kernel_right, reference_right = (
                x == low and math.copysign(1, x) == math.copysign(1, low) for x in (got, wanted)
            )
        else:
            if "cotangents" in trial.call.options:
                low, high = recompute.slopes(*question)
            else:
                low = high = _wrapped(recompute.value(*question), dtype)
            allowed = allowed_error(near, dtype, trial.relaxations)[0] if dtype.is_inexact else 0
            allowed = recompute.number(np.broadcast_to(allowed, tensor.data.shape)[index])
            allowed = mp.mpf(allowed if mp.isfinite(allowed) else 0)
            # At a kink the bound reaches from the middle to both sides, as the interval does.
            beyond = max(allowed - abs(high - low) / 2, 0) if mp.isfinite(high - low) else allowed
            kernel_right = _within(recompute.number(got), low, high, beyond, dtype)
            reference_right = _within(recompute.number(wanted), low, high, allowed / 16, dtype)
        ends = " to ".join(dict.fromkeys(mp.nstr(mp.mpmathify(x), 20) for x in (low, high)))
    evidence = f"at {[*index]} the kernel has {got}, the reference {wanted}, and mpmath {ends}"
    if kernel_right:
        return Verdict("a false alarm", evidence)
    return Verdict(CONFIRMED if reference_right else "the reference is wrong too", evidence)
