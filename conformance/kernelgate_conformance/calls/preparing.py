"""Turns a case into a call that the framework's CPU accepts."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from kernelgate_conformance.calls import values
from kernelgate_conformance.calls.cpu import Cpu
from kernelgate_conformance.calls.given import Form, GivenCall
from kernelgate_conformance.calls.slicing import Slicing, find_slicing
from kernelgate_conformance.calls.variations import AS_GIVEN, SEES_LAYOUT, VARIATIONS
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.calls.arguments import TARGET
from kernelgate_conformance.device.calls.oracle import Probe
from kernelgate_conformance.device.messages import Request, Tensor, leaves
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.errors import NotJudged
from kernelgate_conformance.inputs.draw import Call

#: The host, the device and the reference each hold a few copies of a tensor.
_COPIES = 6
#: Guessing at a call's values stops after this many elements in all.
_ELEMENTS_TRIED = 1 << 24
#: How a traced line's dense tensors may stand for sparse ones: the first, and the others.
_SPARSE_FORMS = (("coo", "coo"), ("coo", ""), ("csr", "csr"), ("csr", ""))
_SPARSE_IMAGE = (("channels", ""),)
_SPECTRAL = ("svd", "eig", "eigh")


@dataclass
class PreparedCall(Call):
    """Its inputs are the positional arguments and then the keywords' values."""

    #: What the CPU made of it, or of its slice.
    probe: Probe = field(default_factory=lambda: Probe("ok"))
    slicing: Slicing | None = None

    @property
    def given(self) -> GivenCall:
        """With its values."""
        count = len(self.inputs) - len(self.attrs["keywords"])
        kwargs = dict(zip(self.attrs["keywords"], self.args[count:], strict=True))
        return GivenCall(
            self.attrs["function"], self.args[:count], kwargs, self.attrs.get("autocast")
        )

    @property
    def output_forms(self) -> list[tuple[tuple[int, ...], str]]:
        return [
            (self.slicing.whole_shape(number, shape) if self.slicing else shape, dtype)
            for number, (shape, dtype) in enumerate(self.probe.forms)
        ]


def request_for(op: str, call: Call, seed: int = 0) -> Request:
    name = call.attrs["function"].rpartition(".")[2]
    in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
    on_cpu = call.probe.timeout_share if isinstance(call, PreparedCall) else 0
    return Request(
        op,
        call.args,
        call.attrs,
        mode=call.mode,
        options=call.options,
        seed=seed,
        mutates=in_place or bool(call.attrs.get("written")),
        twice=call.elements <= values.LONG,
        timeout_factor=1 + call.elements / (4 * values.LONG) + 10 * on_cpu,
        target=TARGET,
        view_kernels=True if SEES_LAYOUT.fullmatch(name) else None,
    )


def prepare(case: Case, given: GivenCall, cpu: Cpu) -> PreparedCall:
    if given.problem:
        raise NotJudged("unsupported", given.problem)
    parameters = [name for name, _ in cpu.parameters(given.function)]
    variation = VARIATIONS[case.classes["vary"]]
    varied = variation.change(given) or given
    _refuse_if_too_large(varied.forms, cpu)
    best: PreparedCall | None = None
    most = 1 + _ELEMENTS_TRIED // max(1, varied.elements)
    for call in itertools.islice(_attempts(case, varied, parameters, variation.values), most):
        found = _probed(case, call, cpu)
        best = found if best is None or _merit(found.probe) > _merit(best.probe) else best
        if _merit(found.probe)[2] or found.probe.status in ("unsupported", "too large"):
            break
        if found.probe.status == "crashed" and _is_valid(varied):
            break
    assert best is not None
    if best.probe.status != "ok":
        return _without_reference(case, varied, best)
    if best.probe.written:
        best = _probed(
            case, replace(best, attrs={**best.attrs, "written": best.probe.written}), cpu
        )
    _refuse_if_too_large([*varied.forms, *_forms(best.output_forms)], cpu)
    return _differentiated(case, varied, best, cpu) if case.kind.name == "gradient" else best


def _forms(outputs: Sequence[tuple[tuple[int, ...], str]]) -> list[Form]:
    for _, dtype in outputs:
        if dtype not in DTYPES or dtype in ("uint16", "uint32", "uint64"):
            raise NotJudged("unsupported", f"the suite has no dtype {dtype}")
    return [Form(*output) for output in outputs]


def _refuse_if_too_large(forms: Sequence[Form], cpu: Cpu) -> None:
    size = sum(form.extent * DTYPES[form.dtype].storage.itemsize for form in forms)
    if _COPIES * size > cpu.memory:
        elements, room = sum(form.size for form in forms), cpu.memory / 2**30
        needed = f"its {elements:,} elements need {_COPIES * size / 2**30:,.1f} GiB"
        raise NotJudged("skipped", f"too large: {needed}, and a call may take {room:.1f} GiB here")


def _attempts(
    case: Case, given: GivenCall, parameters: Sequence[str], floats: str | None
) -> Iterator[PreparedCall]:
    sparse = ".sparse." in given.function or "coalesce" in given.name
    for recipe in values.recipes(given, floats):
        made = values.with_values(given, parameters, recipe, case.draw().rng)
        listed = [*made.args, *made.kwargs.values()]
        attrs = {"function": given.function, "keywords": list(made.kwargs)}
        attrs |= {"autocast": given.autocast} if given.autocast else {}
        text = given.text + (f" on {floats} values" if floats else "")
        call = PreparedCall({str(n): x for n, x in enumerate(listed)}, attrs, text=text)
        is_layer = "conv" in given.name or "pool" in given.name
        for first, rest in (_SPARSE_IMAGE if is_layer else _SPARSE_FORMS) if sparse else ():
            forms = [(rest if n else first) * isinstance(x, Tensor) for n, x in enumerate(listed)]
            yield replace(call, attrs={**attrs, "sparse": forms})
        yield from [] if sparse else [call]


def _probed(case: Case, call: PreparedCall, cpu: Cpu) -> PreparedCall:
    op, seeds = case.op.name, itertools.count()

    def run(part: Call) -> Probe:
        return cpu.probe(request_for(op, part, next(seeds)), with_outputs=True)

    slicing = None if "sparse" in call.attrs else find_slicing(call, run)
    probe = cpu.probe(request_for(op, slicing.cut(call) if slicing else call))
    return replace(call, probe=probe, slicing=slicing)


def _is_valid(given: GivenCall) -> bool:
    """Whether no index was guessed. Whatever the floats are, they are no reason to crash."""
    return all(form.is_known or form.is_inexact for form in given.forms)


def _merit(probe: Probe) -> tuple[bool, bool, bool, float]:
    """A NaN or an empty output is valid, and shows little."""
    return probe.status == "ok", probe.status != "crashed", probe.finite >= 0.9, probe.finite


def _without_reference(case: Case, given: GivenCall, call: PreparedCall) -> PreparedCall:
    """It still goes to the device, which must not crash, unless its inputs may be invalid."""
    probe, varied = call.probe, case.classes["vary"] != AS_GIVEN
    is_empty = any(form.size == 0 for form in given.forms)
    is_safe = is_empty or (_is_valid(given) and not varied)
    if case.kind.name == "forward" and is_safe and probe.status != "too large":
        return call
    raise _not_judged(probe, "skipped" if varied else "unsupported")


def _not_judged(probe: Probe, status: str) -> NotJudged:
    if probe.status == "too large":
        return NotJudged("skipped", f"too large for a reference: {probe.message}")
    return NotJudged(status, no_reference(probe))


def no_reference(probe: Probe) -> str:
    said = {"unsupported": "cannot make this call", "raised": "refuses this call"}
    return f"no reference: the framework's CPU {said.get(probe.status, 'fails')}: {probe.message}"


def _differentiated(case: Case, given: GivenCall, call: PreparedCall, cpu: Cpu) -> PreparedCall:
    forms = leaves([*given.args, *given.kwargs.values()])
    inexact = [n for n, x in enumerate(forms) if isinstance(x, Form) and x.is_inexact]
    wrt = [place for place in inexact if forms[place].requires_grad] or inexact
    rng, narrow = case.draw("cotangent").rng, call.probe.widened
    cotangents: list[Tensor | None] = []
    returned = len(call.probe.forms) - len(call.attrs.get("written", ()))
    for form in _forms(call.output_forms[:returned]):
        form = replace(form, dtype=case.dtype) if narrow and form.dtype == "float32" else form
        data = values.drawn(form, rng.standard_normal)
        cotangents.append(Tensor(data, form.dtype) if form.is_inexact else None)
    if given.name in _SPECTRAL:  # a vector may have either sign, and so may its gradient
        rank = min((x.data.ndim for x in cotangents if x), default=0)
        cotangents = [x if x and x.data.ndim == rank else None for x in cotangents]
    if not any(cotangents):
        raise NotJudged("skipped", "none of its outputs has a gradient")
    options = {"wrt": wrt, "cotangents": cotangents}
    backward = replace(call, mode="gradient", options=options)
    found = _probed(case, backward, cpu)
    if found.probe.status == "raised" and len(wrt) > 1 and not forms[wrt[0]].requires_grad:
        # Labels, masks and running statistics are floats that take no gradient.
        found = _probed(case, replace(backward, options={**options, "wrt": wrt[:1]}), cpu)
    if found.probe.status not in ("ok", "crashed"):
        raise _not_judged(found.probe, "unsupported")
    return found
