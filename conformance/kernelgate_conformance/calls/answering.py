"""The right answers for a prepared call: from its spec if one fits, else from the second oracle."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelgate_conformance.answers import Answer, Holds, Near, NoReference, Shaped
from kernelgate_conformance.calls import allowance, specs
from kernelgate_conformance.calls.cpu import Cpu
from kernelgate_conformance.calls.preparing import PreparedCall, no_reference, request_for
from kernelgate_conformance.calls.slicing import Slicing, tensors_of
from kernelgate_conformance.calls.values import LONG
from kernelgate_conformance.calls.variations import VARIATIONS
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.messages import leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.spec import Context

Conventions = Mapping[str, Mapping[str, Any]]

_UNWRITTEN = re.compile(r"(new_)?empty.*|resize.*|set_")
_MAYBE_RANDOM = re.compile(
    r".*(rand|normal_?$|uniform|bernoulli|dropout|nomial|poisson$|standard_gamma|gaussian$"
    r"|exponential|gumbel|rrelu|sample_n|_sample$|cauchy|geometric_|dirichlet|lowrank|fractional).*"
)
_SEEDS_IF_RANDOM = 32


def answers(case: Case, call: PreparedCall, cpu: Cpu, conventions: Conventions) -> list[Answer]:
    part = call.slicing.cut(call) if call.slicing else call
    assert isinstance(part, PreparedCall)
    found = _exact(case, part, cpu, conventions)
    if found is None and call.probe.status != "ok":
        refuses = call.probe.status != "unsupported" and 0 in [
            x.data.size for x in tensors_of(call)
        ]
        return [NoReference(no_reference(call.probe), may_raise=refuses)]
    call.notes["oracle"] = "second" if found is None else "exact"
    found = _measured(case, part, cpu) if found is None else found
    return _in_the_whole(found, call.slicing) if call.slicing else found


def _exact(
    case: Case, call: PreparedCall, cpu: Cpu, conventions: Conventions
) -> list[Answer] | None:
    """None unless the spec's outputs are like the CPU's, which shows that it was read rightly."""
    spec = None if call.probe.status == "raised" else specs.spec_for(call.given, cpu)
    if spec is None or call.attrs.get("written"):
        return None
    (op, bound), values = spec, VARIATIONS[case.classes["vary"]].values
    if case.dtype not in op.dtypes or (values and not specs.knows_values(op, values)):
        return None
    # Long inputs repeat, and a recording's need not be spread out, so their errors may correlate.
    correlated = call.slicing or any(x.data.size > LONG for x in tensors_of(call))
    classes = {"values": values or ("constant" if correlated else "ordinary")}
    context = Context(DTYPES[case.dtype], classes, conventions.get(op.name, {}))
    try:
        if call.mode:
            inputs = [leaves(call.args)[place] for place in call.options["wrt"]]
            found = specs.gradients(op, bound, context, inputs, call.options["cotangents"])
        else:
            found = specs.answers(op, bound, context)
    except Exception:  # arguments that the framework takes, and the reference does not
        return None
    return found if found and _is_like(found, call, case.dtype) else None


def _is_like(found: Sequence[Answer], call: PreparedCall, dtype: str) -> bool:
    outputs = [each for each in found if isinstance(each, Near | Shaped)]
    if len(outputs) + sum(isinstance(each, Holds) for each in found) < len(found):
        return False
    if call.slicing and not all(isinstance(each, Near) for each in found):
        return False
    if call.probe.status != "ok":
        return True
    if [tuple(each.shape) for each in outputs] != [shape for shape, _ in call.probe.forms]:
        return False
    for want, (_, given) in zip(outputs, call.probe.forms, strict=True):
        is_bool = isinstance(want, Near) and np.asarray(want.exact).dtype == bool
        wanted = want.dtype or ("bool" if is_bool else dtype)
        fits = (
            given in ("int32", "int64")
            if wanted == "index"
            else wanted in _dtypes(given, call, dtype).split()
        )
        if not fits:
            return False
        want.dtype = given if wanted == "index" else wanted
    return True


def _dtypes(given: str, call: PreparedCall, dtype: str) -> str:
    """Where float32 stood in, or mixed precision is on, the CPU does not show the output's own."""
    if autocast := call.attrs.get("autocast"):
        return f"{autocast} float32" if given in (autocast, "float32") else given
    return f"{dtype} float32" if call.probe.widened and given == "float32" else given


def _measured(case: Case, call: PreparedCall, cpu: Cpu) -> list[Answer]:
    name, inputs = call.given.name, tensors_of(call)
    forms = [(shape, _dtypes(given, call, case.dtype)) for shape, given in call.probe.forms]
    if _UNWRITTEN.fullmatch(name):
        return [Shaped(*form) for form in forms]
    seeds = _SEEDS_IF_RANDOM if _MAYBE_RANDOM.fullmatch(name) else 1
    request, widens = request_for(case.op.name, call), not allowance.depends_on_dtype(name)
    measured = cpu.measure(request, call.probe.widened, widens, seeds)
    if len(measured) != len(forms):
        return [NoReference("no reference: the CPU's outputs differ from one run to the next")]
    given = call.given
    ordered = given.kwargs.get("sorted", given.args[4] if given.args[4:] else True) is not False
    return allowance.answers(name, measured, forms, inputs, given.autocast, ordered)


def _in_the_whole(found: Sequence[Answer], slicing: Slicing) -> list[Answer]:
    whole: list[Answer] = []
    outputs = (each for each in found if isinstance(each, Near | Shaped))
    for number, want in enumerate(outputs):
        shape = slicing.whole_shape(number, tuple(want.shape))
        if isinstance(want, Shaped):
            whole.append(replace(want, shape=shape))
        else:
            places = slicing.places(number, want.shape)
            whole.append(
                replace(want, at=(shape, places.ravel()[want.at[1]] if want.at else places))
            )
    return whole + [each for each in found if isinstance(each, Holds)]
