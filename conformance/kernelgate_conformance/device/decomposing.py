"""What every framework's composite mode reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from kernelgate_conformance.device.messages import Noted, outputs_of


def decomposed(
    outputs: Any, rules: Iterable[str], native: Callable[[], Any], to_array: Callable[[Any], Any]
) -> Noted:
    """Names the ops that were replaced, and says how the native kernel's result differs."""
    notes = {"decomposed": ", ".join(sorted(set(rules)))}
    try:
        theirs = [to_array(each) for each in outputs_of(native())]
    except Exception as error:
        return Noted(outputs, {**notes, "native": f"raises {type(error).__name__}"})
    ours = [to_array(each) for each in outputs_of(outputs)]
    return Noted(outputs, {**notes, "native": difference(ours, theirs)})


def difference(ours: list[Any], theirs: list[Any]) -> str:
    if [each.shape for each in ours] != [each.shape for each in theirs]:
        return "gives other shapes"
    gap = scale = 0.0
    for number, one in enumerate(ours):
        one, other = one.astype(np.complex128), theirs[number].astype(np.complex128)
        finite = np.isfinite(one) & np.isfinite(other)
        if not np.array_equal(one[~finite], other[~finite], equal_nan=True):
            return "differs in NaNs or infinities"
        gap = max(gap, np.max(np.abs(one - other), initial=0, where=finite))
        scale = max(scale, np.max(np.abs(other), initial=0, where=finite))
    return f"differs by up to {gap:.2g}, in values up to {scale:.2g}" if gap else "identical"
