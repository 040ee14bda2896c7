"""The shared classes of inputs, as changes to a given call."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from kernelgate_conformance.calls.given import Form, GivenCall
from kernelgate_conformance.cases import DEPTHS
from kernelgate_conformance.dtypes import DTYPES, FLOATS

AS_GIVEN = "none"
_LONG = 1 << 17
#: Their results depend on where the elements lie.
SEES_LAYOUT = re.compile(r"as_strided.*|view.*|set_|resize.*|share_data_?")
#: LAPACK may never return from a NaN.
_SOLVES = re.compile(r".*(linalg|svd|eig|inverse|lowrank).*")


@dataclass(frozen=True)
class Variation:
    #: The least depth that has it.
    depth: str
    #: Returns None where it does not apply.
    change: Callable[[GivenCall], GivenCall | None]
    #: The class of values that the floats take.
    values: str | None = None


def _in_dtype(dtype: str) -> Callable[[GivenCall], GivenCall | None]:
    def change(call: GivenCall) -> GivenCall | None:
        old = call.dtype
        if old not in FLOATS or old == dtype or call.autocast or not call.forms:
            return None
        return call.map_forms(lambda x: replace(x, dtype=dtype) if x.dtype == old else x)

    return change


def _laid_out(layout: str, rank: int = 1) -> Callable[[GivenCall], GivenCall | None]:
    def fits(form: Form) -> bool:
        return len(form.shape) >= rank and form.size > 1

    def change(call: GivenCall) -> GivenCall | None:
        if not any(map(fits, call.forms)) or SEES_LAYOUT.fullmatch(call.name):
            return None
        return call.map_forms(lambda x: replace(x, layout=layout, strides=None) if fits(x) else x)

    return change


def _reshaped(form: Form, shape: tuple[int, ...]) -> Form:
    return replace(form, shape=shape, strides=None, values=None)


def _empty(call: GivenCall) -> GivenCall | None:
    """The first tensor's leading axis, in every tensor of its rank that begins with one as long."""
    first = call.forms[0].shape if call.forms else ()
    if not first or not all(form.size for form in call.forms) or SEES_LAYOUT.fullmatch(call.name):
        return None

    def is_kin(form: Form) -> bool:
        return len(form.shape) == len(first) and form.shape[0] == first[0]

    return call.map_forms(lambda x: _reshaped(x, (0, *x.shape[1:])) if is_kin(x) else x)


def _scalar(call: GivenCall) -> GivenCall | None:
    shapes = {form.shape for form in call.forms}
    if len(shapes) != 1 or shapes == {()} or SEES_LAYOUT.fullmatch(call.name):
        return None
    return call.map_forms(lambda form: _reshaped(form, ()))


def _revalued(call: GivenCall) -> GivenCall | None:
    fits = call.dtype in FLOATS and call.forms and all(form.size for form in call.forms)
    return call if fits and not _SOLVES.fullmatch(call.function) else None


VARIATIONS = {
    AS_GIVEN: Variation("quick", lambda call: call),
    "float32": Variation("standard", _in_dtype("float32")),
    "transposed": Variation("standard", _laid_out("transposed", 2)),
    "ties": Variation("standard", _revalued, "ties"),
    **{x: Variation("deep", _in_dtype(x)) for x in ("float16", "bfloat16", "float64")},
    **{x: Variation("deep", _laid_out(x)) for x in ("sliced", "stepped")},
    **{x: Variation("deep", _revalued, x) for x in ("special", "near-zero", "large")},
    "empty": Variation("deep", _empty),
    "0d": Variation("deep", _scalar),
}


def applicable(call: GivenCall) -> list[str]:
    if call.problem:
        return [AS_GIVEN]
    return [label for label, each in VARIATIONS.items() if each.change(call)]


def at_depth(call: GivenCall, depth: str) -> Iterator[str]:
    """A long call is varied only in a deep run. A 16-bit one has its float32 twin at any depth,
    since many devices, and Paddle's CPU, lack the narrow kernel."""
    reach = DEPTHS.index(depth if call.elements <= _LONG or depth == "deep" else "quick")
    for label in applicable(call):
        twin = label == "float32" and DTYPES[call.dtype].precision < 24
        if twin or DEPTHS.index(VARIATIONS[label].depth) <= reach:
            yield label
