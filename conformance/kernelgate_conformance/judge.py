"""Decides what a device's response says about a case."""

import zlib
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kernelgate_conformance.answers import Answer, Holds, MustRaise, Near, NoReference, Shaped
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.messages import (
    Declaration,
    Kernel,
    Request,
    Response,
    Tensor,
    leaves,
)
from kernelgate_conformance.dtypes import DTYPES, quietly
from kernelgate_conformance.inputs.draw import Call
from kernelgate_conformance.judging import describe
from kernelgate_conformance.judging.bounds import (
    RELAXATIONS,
    TF32_ERROR,
    Comparison,
    compare,
    is_the_exact_answer,
)
from kernelgate_conformance.judging.fixed_point import one_step_wider, with_int16_factors
from kernelgate_conformance.judging.kernels import judged_kernels
from kernelgate_conformance.report import FAILURES, MAX_ULPS


@dataclass
class Failure:
    kind: str
    reason: str
    error_ulps: float | None = None
    samples: list[list[float]] | None = None
    #: The output's number and the element's index.
    place: tuple[int, tuple[int, ...]] | None = None
    #: How many of the outputs' elements fail in this way.
    wrong: int | None = None
    elements: int | None = None
    #: For a crash: the innermost function of the vendor's that was running.
    frame: str | None = None
    #: Set if the framework's own CPU fails in the same way: what is known of that defect.
    framework_defect: str | None = None


@dataclass
class Outcome:
    """A case's result before expectations are applied."""

    status: str
    #: At most one of each kind, worst first.
    failures: list[Failure] = field(default_factory=list)
    reason: str | None = None
    notes: dict[str, str] = field(default_factory=dict)
    worst_ulps: float = 0.0
    total_ulps: float = 0.0
    elements: int = 0
    digest: int = 0
    #: The relaxations without which it would not have passed.
    relaxed: tuple[str, ...] = ()
    #: None where the backend cannot know.
    kernels: tuple[Kernel, ...] | None = None
    #: The name and dtype of each of the device's kernels on whose result the verdict rests.
    judged: tuple[tuple[str, str], ...] = ()


class Trial:
    """A case with its inputs and answers made once, to judge any number of responses."""

    def __init__(
        self,
        case: Case,
        backend: Declaration,
        relaxations: Collection[str] | None = None,
        call: Call | None = None,
        adapt: Callable[[Request], Request] = lambda request: request,
    ) -> None:
        """`adapt` fits the request to one device."""
        self.case, self.backend, self.adapt = case, backend, adapt
        self.relaxations = tuple(backend.relaxations if relaxations is None else relaxations)
        self._given = call

    def like(self, case: Case, call: Call | None = None) -> "Trial":
        return Trial(case, self.backend, self.relaxations, call, self.adapt)

    @cached_property
    @quietly
    def call(self) -> Call:
        return self._given or self.case.kind.call(self.case)

    @cached_property
    @quietly
    def request(self) -> Request:
        return self.adapt(self.case.kind.request(self.case, self.call))

    @cached_property
    def answers(self) -> list[Answer]:
        return self._answers_for(self.call)

    @cached_property
    def flushed_answers(self) -> list[Answer]:
        """The answers if subnormal inputs are read as zero; empty if there are none."""
        trees = (self.call.inputs, self.call.attrs, self.call.options)
        if not any(isinstance(x, Tensor) and _subnormal(x).any() for x in leaves(trees)):
            return []
        return self._answers_for(self.call.map_tensors(_flushed))

    @cached_property
    def widened_answers(self) -> list[Answer]:
        """The answers if each factor is one step of int16 further from zero."""
        return self._answers_for(self.call.map_tensors(one_step_wider))

    @quietly
    def _answers_for(self, call: Call) -> list[Answer]:
        kind = self.case.kind
        return kind.answers(self.case, call, kind.conventions(self.case, self.backend))

    def judge(self, response: Response) -> Outcome:
        outcome = self._verdict(response)
        hidden = response.hidden
        if hidden and outcome.status != "skipped":
            self._add_hidden(outcome, hidden)
        if response.kernels is not None:
            outcome.kernels = response.kernels + ((hidden and hidden.kernels) or ())
            refusal = outcome.status == "passed" and response.status == "raised"
            unjudged = outcome.status in ("fallback", "skipped", "unsupported") or refusal
            if not unjudged and "refuse" not in self.case.classes:
                runs = (response, hidden) if hidden else (response,)
                outcome.judged = judged_kernels(self.case, self.backend.helpers, runs)
        outcome.notes |= self.call.notes
        return outcome

    def _add_hidden(self, outcome: Outcome, hidden: Response) -> None:
        found = self._verdict(hidden)
        for failure in found.failures:
            failure.reason += " (with view kernels off)"
        outcome.failures = _worst_of_each_kind(outcome.failures + found.failures)
        outcome.status = "failed" if outcome.failures else outcome.status

    def _verdict(self, response: Response) -> Outcome:
        if response.status in ("unsupported", "fallback"):
            return Outcome(response.status, reason=response.message)
        if response.status in ("crashed", "timeout"):
            kind = "crash" if response.status == "crashed" else "timeout"
            failure = replace(self._failure(kind, response.message), frame=response.frame)
            return Outcome(response.status, [failure])
        if response.status == "ok" and (outcome := self._passes_periodically(response)):
            return outcome
        refused = next((each for each in self.answers if isinstance(each, MustRaise)), None)
        if refused:
            return self._judge_refusal(refused, response)
        if self.answers and isinstance(unknown := self.answers[0], NoReference):
            if unknown.may_raise and response.status == "raised":
                return Outcome(
                    "passed", reason="refused, as the CPU does", notes={"oracle": "second"}
                )
            return Outcome("unsupported", reason=unknown.reason, notes={"oracle": "none"})
        if response.status == "raised":
            return Outcome("failed", [self._failure("raised", f"raised {response.message}")])
        outcome = self._judge_outputs(response, ())
        if outcome.failures and self.relaxations:
            outcome = self._judge_outputs(response, self.relaxations)
            outcome.relaxed = () if outcome.failures else self._needed_relaxations(response)
        if outcome.failures and outcome.failures[0].error_ulps is not None:
            self._name_kinder_profile(response, outcome)
        return outcome

    def _passes_periodically(self, response: Response) -> Outcome | None:
        """Judges the first period, and each later element whose bits differ from its twin's."""
        period, first = self.call.period, self.call.args[0] if self.call.inputs else None
        if not period or self.call.mode or response.again or len(response.outputs) != 1:
            return None
        got = np.ascontiguousarray(response.outputs[0].data)
        if not isinstance(first, Tensor) or not got.shape == first.data.shape == (got.size,):
            return None
        bits = got.view(f"u{min(got.itemsize, 8)}").reshape(got.size, -1)
        differs = np.resize(bits[:period], bits.shape) != bits
        kept = np.concatenate([np.arange(period), np.flatnonzero(differs) // bits.shape[1]])

        def shortened(tensor: Tensor) -> Tensor:
            return replace(tensor, data=tensor.data[kept])

        call = replace(self.call.map_tensors(shortened), period=None)
        short = replace(response, outputs=[shortened(response.outputs[0])])
        outcome = self.like(self.case, call)._verdict(short)
        return outcome if outcome.status == "passed" else None

    def _judge_refusal(self, refused: MustRaise, response: Response) -> Outcome:
        if response.overwritten:
            return Outcome("failed", [self._failure("memory", response.overwritten)])
        if response.status == "raised":
            return Outcome("passed")
        declared = self.backend.accepts.get(self.case.op.name, {}).get(refused.name)
        if declared:
            return Outcome("skipped", reason=f"accepted by convention: {declared}")
        problem = f"got a result, wanted an error ({refused.name})"
        return Outcome("failed", [self._failure("accepted", problem)])

    def _judge_outputs(self, response: Response, relaxations: Collection[str]) -> Outcome:
        outcome = Outcome("passed", notes=dict(response.notes))
        failures = self._check(response.outputs, relaxations, outcome)
        if response.overwritten:
            failures.append(self._failure("memory", response.overwritten))
        if response.again is not None:
            if response.form == "plain" and self.case.op.deterministic:
                problem = "two runs gave different answers: a race, or unwritten output"
                failures.append(self._failure("unstable", problem))
            for failure in self._check(response.again, relaxations, Outcome("passed")):
                failure.reason += (
                    f" ({'in' if 'repeat' in response.form else 'second run:'} {response.form})"
                )
                failures.append(failure)
        outcome.failures = _worst_of_each_kind(failures)
        outcome.status = "failed" if failures else "passed"
        return outcome

    def _needed_relaxations(self, response: Response) -> tuple[str, ...]:
        needed = self.relaxations
        for name in reversed(self.relaxations):
            fewer = tuple(each for each in needed if each != name)
            if fewer and not self._judge_outputs(response, fewer).failures:
                needed = fewer
        return needed

    def _name_kinder_profile(self, response: Response, outcome: Outcome) -> None:
        for name in (*RELAXATIONS, "int16"):
            if name not in self.relaxations:
                relaxed = (*self.relaxations, name)
                if not self._check(response.outputs, relaxed, None) and response.again is None:
                    for failure in outcome.failures:
                        failure.reason += f"; consistent with {name.replace('tf32', 'TF32')}"
                    return

    def _check(
        self, outputs: list[Tensor], relaxations: Collection[str], tally: Outcome | None
    ) -> list[Failure]:
        """Without a `tally`, only whether there is a failure matters."""
        wanted = [each for each in self.answers if isinstance(each, Near | Shaped)]
        if wanted and len(outputs) != len(wanted):
            return [self._failure("shape", f"got {len(outputs)} outputs, wanted {len(wanted)}")]
        failures = [
            failure
            for got, want in zip(outputs, wanted, strict=False)
            if (failure := self._check_form(got, want))
        ]
        if failures:
            return failures
        whole, outputs = outputs, [*map(_sampled, outputs, wanted)] if wanted else outputs
        for number, want in enumerate(wanted):
            if not isinstance(want, Near):
                continue
            if is_the_exact_answer(outputs[number].data, want):
                if tally:
                    tally.elements += outputs[number].data.size
                continue
            comparison = self._compare(outputs[number], want, number, relaxations)
            if comparison.passed:
                _count(tally, comparison)
            elif tally is None:
                return [Failure("value", "")]
            else:
                failures += self._value_failures(outputs, number, comparison, want)
        wrong: Counter[str] = Counter()
        for failure in failures:
            wrong[failure.kind] += failure.wrong or 0
        for failure in failures:
            failure.wrong, failure.elements = wrong[failure.kind], sum(x.data.size for x in outputs)
        if tally:
            tally.digest = zlib.crc32(b"".join(output.data.tobytes() for output in outputs))
        return failures + self._check_properties(whole)

    @quietly
    def _check_properties(self, outputs: list[Tensor]) -> list[Failure]:
        return [
            self._failure(holds.failure, problem)
            for holds in self.answers
            if isinstance(holds, Holds)
            and (problem := holds.check([x.data for x in outputs], *holds.arguments))
        ]

    def dtypes_for(self, want: Near | Shaped) -> list[str]:
        if want.dtype == "index":
            return self.backend.index_dtypes
        if want.dtype is None and isinstance(want, Near) and np.asarray(want.exact).dtype == bool:
            return ["bool"]
        return str(want.dtype or self.case.dtype).split()

    def _check_form(self, got: Tensor, want: Near | Shaped) -> Failure | None:
        dtypes = self.dtypes_for(want)
        if got.dtype not in dtypes:
            return self._failure("dtype", f"got dtype {got.dtype}, wanted {' or '.join(dtypes)}")
        if got.data.shape != tuple(want.shape):
            return self._failure("shape", f"got shape {[*got.data.shape]}, wanted {[*want.shape]}")
        return None

    def alternatives(self, want: Near, number: int, relaxations: Collection[str]) -> Near:
        """`want`, also accepting int16 factors or flushed inputs where that is allowed."""
        measured = self.call.notes.get("oracle") == "second"
        if "int16" in relaxations and want.products is not None and measured:
            want = replace(want, absolute=want.absolute + TF32_ERROR * want.products)
        elif "int16" in relaxations and want.products is not None:
            wider = [x for x in self.widened_answers if isinstance(x, Near | Shaped)][number]
            want = with_int16_factors(want, wider)
        if "flush-to-zero" not in relaxations or not self.flushed_answers:
            return want
        other = [each for each in self.flushed_answers if isinstance(each, Near | Shaped)][number]
        if not isinstance(other, Near) or np.shape(other.exact) != np.shape(want.exact):
            return want
        free = (
            want.free if other.free is None else other.free | (want.free is not None and want.free)
        )
        return replace(
            want, also=[*want.also, other.exact, *other.also], free=free, signed_zero=False
        )

    def _compare(
        self, got: Tensor, want: Near, number: int, relaxations: Collection[str]
    ) -> Comparison:
        comparison = compare(got.data, want, DTYPES[got.dtype], relaxations)
        if (
            not comparison.passed
            and (other := self.alternatives(want, number, relaxations)) is not want
        ):
            return compare(got.data, other, DTYPES[got.dtype], relaxations)
        return comparison

    def _value_failures(
        self, outputs: list[Tensor], number: int, found: Comparison, want: Near
    ) -> list[Failure]:
        got, bad = outputs[number], ~found.ok
        special = bad & ~(np.isfinite(got.data) & np.isfinite(found.exact))
        zero_sign = bad & (found.error == 0)
        masks = {"value": bad & ~special & ~zero_sign, "special": special, "zero-sign": zero_sign}
        failures = []
        for kind, mask in masks.items():
            if mask.any():
                flat = int(np.argmax(np.where(mask, found.error, -1)))
                index = tuple(map(int, np.unravel_index(flat, mask.shape)))
                error = float(min(found.error[index], MAX_ULPS))
                reason = describe.mismatch(self.case, self.call, got, found, index)
                if kind == "value" and DTYPES[got.dtype].is_inexact:
                    reason += f" ({describe.excess(found, index)})"
                if want.at:
                    index = tuple(map(int, np.unravel_index(want.at[1][index], want.shape)))
                    reason += f"; {mask.sum()} of {mask.size} sampled wrong, this at {[*index]}"
                elif index:
                    reason += f"; {mask.sum()} of {got.data.size} wrong, this at {[*index]}"
                if len(outputs) > 1:
                    reason += f" of output {number}" if index else f"; output {number}"
                points = describe.samples(self.call, found, mask)
                failures.append(
                    Failure(kind, reason, error, points, (number, index), int(mask.sum()))
                )
        return failures

    def _failure(self, kind: str, problem: str) -> Failure:
        return Failure(kind, f"{describe.case_text(self.case, self.call)}: {problem}")


def _sampled(got: Tensor, want: Near | Shaped) -> Tensor:
    if isinstance(want, Near) and want.at:
        return replace(got, data=got.data.reshape(-1)[want.at[1]])
    return got


def _worst_of_each_kind(failures: list[Failure]) -> list[Failure]:
    """With the most wrong elements that any run had."""
    worst: dict[str, Failure] = {}
    for failure in sorted(failures, key=lambda f: (FAILURES.index(f.kind), -(f.error_ulps or 0))):
        kept = worst.setdefault(failure.kind, failure)
        kept.wrong = max(kept.wrong or 0, failure.wrong or 0) or None
    return list(worst.values())


def _count(tally: Outcome | None, comparison: Comparison) -> None:
    if tally is not None and comparison.error.size:
        errors = np.minimum(comparison.error, 2.0**64)
        tally.worst_ulps = max(tally.worst_ulps, float(errors.max()))
        tally.total_ulps += float(errors.sum())
        tally.elements += errors.size


def _parts(tensor: Tensor) -> np.ndarray:
    """A complex number's two parts are flushed apart."""
    data = np.ascontiguousarray(tensor.data)
    return data.view(data.real.dtype)


def _subnormal(tensor: Tensor) -> np.ndarray:
    dtype = DTYPES[tensor.dtype]
    if not dtype.is_inexact or tensor.dtype == "float16":  # those are normal once widened
        return np.zeros((), bool)
    parts = _parts(tensor)
    return np.asarray((parts != 0) & (np.abs(parts) < dtype.smallest_normal))


def _flushed(tensor: Tensor) -> Tensor:
    mask = _subnormal(tensor)
    if not mask.any():
        return tensor
    parts = np.where(mask, np.copysign(0, _parts(tensor)), _parts(tensor))
    return replace(tensor, data=parts.view(tensor.data.dtype).reshape(tensor.data.shape))
