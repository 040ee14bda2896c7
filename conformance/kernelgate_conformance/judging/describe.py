"""Words for a failure, written for whoever must fix the kernel."""

from typing import Any

import numpy as np

from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.messages import NUMBER, Tensor, leaves
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.judging.bounds import Comparison
from kernelgate_conformance.report import MAX_ULPS

_SHOWN_ELEMENTS = 8
_SAMPLES = 40


def number(value: Any, dtype: str) -> str:
    """With enough digits to tell neighbours in the dtype apart."""
    item = np.asarray(value)
    if item.dtype.kind not in "fc":
        return str(item.item())
    if dtype in ("float64", "complex128"):
        return repr(complex(item) if item.dtype.kind == "c" else float(item))
    digits = 5 if dtype in ("float16", "bfloat16") else 9
    return f"{complex(item) if item.dtype.kind == 'c' else float(item):.{digits}g}"


def _argument(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_argument, value))}]"
    if not isinstance(value, Tensor):
        return str(value)
    if value.layout == NUMBER:
        return str(value.data.item())
    text = f"{value.dtype}{list(value.data.shape)}"
    if 0 < value.data.size <= _SHOWN_ELEMENTS:
        text += f"{{{', '.join(number(x, value.dtype) for x in value.data.flat)}}}"
    return text if value.layout == "contiguous" else f"{text} {value.layout}"


def call_text(op: str, call: Call) -> str:
    named = {**call.inputs, **call.attrs}
    return f"{op}({', '.join(f'{name}={_argument(value)}' for name, value in named.items())})"


def element_text(op: str, call: Call, shape: tuple[int, ...], index: tuple[int, ...]) -> str:
    """An elementwise call, with just the inputs of one output element."""

    def element(value: Any) -> str:
        if isinstance(value, Tensor):
            return number(np.broadcast_to(value.data, shape)[index], value.dtype)
        return str(value)

    named = {**call.inputs, **call.attrs}
    return f"{op}({', '.join(f'{name}={element(value)}' for name, value in named.items())})"


def case_text(case: Case, call: Call) -> str:
    text, values = call.text or call_text(case.op.name, call), case.classes.get("values")
    text += f" on {values} values" if values else ""
    text += f", with the rows repeated {call.repeats} times" if call.repeats > 1 else ""
    return text if case.kind.name == "forward" else f"{case.kind.name} of {text}"


def mismatch(case: Case, call: Call, got: Tensor, found: Comparison, index: tuple[int, ...]) -> str:
    if case.op.elementwise and call.mode is None:
        text = f"{element_text(case.op.name, call, got.data.shape, index)} in {case.dtype}"
    else:
        text = case_text(case, call)
    given, wanted = (number(each[index], got.dtype) for each in (got.data, found.exact))
    return f"{text}: got {given}, wanted {wanted}"


def excess(found: Comparison, index: tuple[int, ...]) -> str:
    allowed = float(np.broadcast_to(found.allowed, found.ok.shape)[index])
    return f"{float(found.error[index]):.3g} ulps off, {allowed:.3g} allowed"


def samples(call: Call, comparison: Comparison, failing: Any) -> list[list[float]]:
    """[input, error, bound] for the worst of the `failing` elements and a spread of the rest.

    The input is the first tensor's element where shapes match, else the exact result. An element
    that is wrong by no measurable amount, such as a NaN, has the error `MAX_ULPS`.
    """
    shape = comparison.ok.shape
    first = next((x.data for x in leaves(call.args) if isinstance(x, Tensor)), None)
    inputs = first if first is not None and first.shape == shape else comparison.exact
    columns = [np.real(inputs), comparison.error, comparison.allowed]
    with np.errstate(all="ignore"):
        points = np.stack([np.broadcast_to(x, shape).astype(float).ravel() for x in columns], 1)
    bad = ~comparison.ok.ravel()
    points[bad & ~np.isfinite(points[:, 2]), 2] = 0
    points[bad & ~((points[:, 1] > points[:, 2]) & (points[:, 1] < MAX_ULPS)), 1] = MAX_ULPS
    finite = np.isfinite(points).all(axis=1)
    points, wanted = points[finite], np.ravel(failing)[finite]
    worst = points[wanted][np.argsort(-points[wanted, 1], kind="stable")[: _SAMPLES // 2]]
    rest = points[:: max(1, len(points) // (_SAMPLES // 2))][: _SAMPLES // 2]
    return [list(point) for point in sorted({_rounded(point) for point in [*worst, *rest]})]


def _rounded(point: Any) -> tuple[float, ...]:
    """To five digits, unless that would overflow or move it across its bound."""
    short = tuple(float(f"{x:.5g}") for x in point)
    same = np.isfinite(short).all() and (short[1] > short[2]) == (point[1] > point[2])
    return short if same else tuple(map(float, point))
