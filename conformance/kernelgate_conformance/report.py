"""The JSON report of a conformance run. Imports only the standard library.

A pull request's own code can write a report, so reading one checks every field's type.
"""

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1

STATUSES = (
    "passed",
    "failed",
    "crashed",
    "timeout",
    "unsupported",
    "fallback",
    "skipped",
    "xfailed",
    "xpassed",
)
#: The statuses that make `kernelgate conform` exit 1.
UNEXPECTED = frozenset({"failed", "crashed", "timeout", "xpassed"})

#: The kinds of failure, worst first.
FAILURES = (
    "crash",  # the process died
    "timeout",
    "memory",  # an input, or an element outside the output, was overwritten
    "unstable",  # the same call gave two answers
    "shape",
    "dtype",
    "value",
    "special",  # a NaN or an infinity where none belongs, or the other way round
    "zero-sign",
    "property",  # one of several right answers was needed, and this is none of them
    "statistics",
    "raised",  # a valid call was refused
    "accepted",  # an invalid call was not
    "internal",  # the suite itself could not make or judge the case
)

#: JSON has no infinity, so an error with no finite size is stored as this.
MAX_ULPS = 1e300


class ReportError(ValueError):
    """The text is not a conformance report."""


@dataclass(slots=True)
class FailureSize:
    """One kind of failure in a case, with how bad it is."""

    kind: str
    #: The worst element's error, and how many of the outputs' elements fail in this way.
    error_ulps: float | None = None
    wrong: int | None = None
    elements: int | None = None
    #: By an expectation.
    excused: bool = False


@dataclass(slots=True)
class RegisteredKernel:
    """One of the device's own kernels."""

    name: str
    #: Empty where the framework's registry has none.
    dtypes: list[str] = field(default_factory=list)
    #: Those in which a case's verdict rests on this kernel's result.
    judged_dtypes: list[str] = field(default_factory=list)

    @property
    def judged(self) -> bool:
        return bool(self.judged_dtypes)

    @property
    def unjudged_dtypes(self) -> list[str]:
        return [name for name in self.dtypes if name not in self.judged_dtypes]


@dataclass(slots=True)
class ListedCall:
    """One distinct call of the file given to `--calls`."""

    #: The class `args` of its cases.
    key: str
    text: str
    #: How often it was made, and where first.
    count: int
    source: str


@dataclass(slots=True)
class CaseResult:
    id: str
    op: str
    dtype: str
    kind: str
    status: str
    #: On a failure, names the op, the input, and got against wanted.
    reason: str | None = None
    variant: str | None = None
    #: One of FAILURES.
    failure: str | None = None
    #: The worst element's error, on a case that failed by value.
    error_ulps: float | None = None
    #: The command that prints a standalone reproducer.
    repro: str | None = None
    #: Up to a few dozen [input, error in ulps, bound in ulps] points, all finite.
    samples: list[list[float]] | None = None
    #: Facts that a kind or an option adds, such as what a second backend did.
    notes: dict[str, str] | None = None
    #: The device's own kernels that the call ran, or None where the backend cannot know.
    kernels: list[str] | None = None
    #: Every kind of failure, worst first. `failure` is the worst that is not excused.
    failures: list[FailureSize] | None = None
    #: The declared relaxations without which this case would not have passed.
    relaxed: list[str] | None = None
    #: For a crash: the innermost function of the vendor's that was running.
    frame: str | None = None
    #: Set if the framework's own CPU fails in the same way: what is known of that defect.
    framework_defect: str | None = None


@dataclass(slots=True)
class OpSummary:
    """The accuracy of one op, kind and dtype over the cases that met their bounds."""

    op: str
    kind: str
    dtype: str
    worst_ulps: float
    mean_ulps: float
    #: Changes when any output bit of any of these cases does.
    digest: str
    variant: str | None = None


@dataclass(slots=True)
class Report:
    backend: str
    cases: list[CaseResult] = field(default_factory=list)
    seed: int = 0
    profile: str = "strict"
    depth: str = "standard"
    #: False if the run stopped before every selected case had a result.
    complete: bool = True
    versions: dict[str, str] = field(default_factory=dict)
    ops: list[OpSummary] = field(default_factory=list)
    #: The family of each op in the report.
    families: dict[str, str] = field(default_factory=dict)
    #: Wall time by op, for balancing shards.
    seconds: dict[str, float] = field(default_factory=dict)
    #: "i/n" if this is one shard of a run.
    shard: str | None = None
    #: How the backend knows that a case ran on the CPU instead, or that it cannot know.
    fallback_detection: str | None = None
    #: The kinds that were asked for.
    kinds: list[str] | None = None
    #: How the backend knows which kernels ran, or that it cannot know.
    kernel_evidence: str | None = None
    #: None where the backend cannot know.
    kernels: list[RegisteredKernel] | None = None
    #: By op, the format that float32 factors were measured to have, such as "tf32".
    precision: dict[str, str] | None = None
    #: For a run with `--calls`: its calls, in the order of their first use.
    calls: list[ListedCall] | None = None

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(case.status for case in self.cases)
        return {status: found[status] for status in STATUSES if found[status]}

    @property
    def variant(self) -> str | None:
        return next((case.variant for case in self.cases if case.variant), None)

    @property
    def unexpected(self) -> list[CaseResult]:
        return [case for case in self.cases if case.status in UNEXPECTED]

    def to_dict(self) -> dict[str, Any]:
        calls = {"calls": [*map(_present, self.calls)]} if self.calls is not None else {}
        return {
            "format": FORMAT,
            **_present(self),
            **calls,
            "counts": self.counts,
            "ops": [_present(summary) for summary in self.ops],
            "cases": [case_to_dict(case) for case in self.cases],
        } | ({} if self.kernels is None else {"kernels": [*map(kernel_to_dict, self.kernels)]})

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self.to_dict(), allow_nan=False) + "\n", encoding="utf-8")

    @classmethod
    def from_dict(cls, data: object) -> "Report":
        """Unknown keys are ignored, so that older readers accept newer reports."""
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise ReportError(f'not a conformance report: "format" must be {FORMAT}')
        report = cls(**_checked(data, _REPORT, ("backend", "cases"), "the report"))
        report.cases = [_case(case, number) for number, case in enumerate(data["cases"], 1)]
        report.seconds = _seconds(data.get("seconds") or {})
        report.ops = [
            OpSummary(**_checked(summary, _SUMMARY, tuple(_SUMMARY)[:-1], f"op summary {number}"))
            for number, summary in enumerate(data.get("ops") or [], 1)
        ]
        if report.kernels is not None:
            report.kernels = [
                RegisteredKernel(**_checked(kernel, _KERNEL, ("name",), f"kernel {number}"))
                for number, kernel in enumerate(data["kernels"], 1)
            ]
        if report.calls is not None:
            report.calls = [
                ListedCall(**_checked(call, _CALL, tuple(_CALL), f"call {number}"))
                for number, call in enumerate(data["calls"], 1)
            ]
        return report

    @classmethod
    def parse(cls, text: str | bytes) -> "Report":
        try:
            data = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        except (ValueError, RecursionError) as error:
            raise ReportError(f"not JSON: {error}") from None
        return cls.from_dict(data)

    @classmethod
    def read(cls, path: Path) -> "Report":
        return cls.parse(path.read_bytes())


def case_to_dict(case: CaseResult) -> dict[str, Any]:
    found = {**_present(case), "reason": case.reason}
    return found | {"failures": [*map(_present, case.failures)]} if case.failures else found


def kernel_to_dict(kernel: RegisteredKernel) -> dict[str, Any]:
    return {**_present(kernel), "judged": kernel.judged}


class _Names(list[str]):
    """Stands for a list of strings in the tables below."""


_CASE: dict[str, type] = {
    **dict.fromkeys(("id", "op", "dtype", "kind", "status"), str),
    **dict.fromkeys(("reason", "variant", "failure", "repro", "frame", "framework_defect"), str),
    "error_ulps": float,
    "samples": list,
    "notes": dict,
    "kernels": _Names,
    "relaxed": _Names,
    "failures": list,
}
_FAILURE: dict[str, type] = {
    "kind": str,
    "error_ulps": float,
    "wrong": int,
    "elements": int,
    "excused": bool,
}
_KERNEL: dict[str, type] = {"name": str, "dtypes": _Names, "judged_dtypes": _Names}
_CALL: dict[str, type] = {"key": str, "text": str, "count": int, "source": str}
_SUMMARY: dict[str, type] = {
    **dict.fromkeys(("op", "kind", "dtype", "digest"), str),
    "worst_ulps": float,
    "mean_ulps": float,
    "variant": str,
}
_REPORT: dict[str, type] = {
    **dict.fromkeys(("backend", "profile", "depth", "shard", "fallback_detection"), str),
    "cases": list,
    "ops": list,
    "seed": int,
    "complete": bool,
    "versions": dict,
    "families": dict,
    "precision": dict,
    "kinds": _Names,
    "kernel_evidence": str,
    "kernels": list,
    "calls": list,
}


def _present(record: Any) -> dict[str, Any]:
    names = record.__dataclass_fields__
    return {name: value for name in names if (value := getattr(record, name)) is not None}


def _is(value: object, wanted: type) -> bool:
    if wanted is float:
        if isinstance(value, float):
            return math.isfinite(value)
        return type(value) is int and abs(value) <= MAX_ULPS
    if wanted is dict:
        return isinstance(value, dict) and all(isinstance(each, str) for each in value.values())
    if wanted is _Names:
        return isinstance(value, list) and all(isinstance(each, str) for each in value)
    return type(value) is wanted


def _checked(
    data: object, types: Mapping[str, type], required: tuple[str, ...], where: str
) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise ReportError(f"{where} must be an object")
    found = {name: data[name] for name in types if data.get(name) is not None}
    for name in required:
        if name not in found:
            raise ReportError(f'{where} has no "{name}"')
    for name, value in found.items():
        if not _is(value, types[name]):
            wanted = "list of names" if types[name] is _Names else types[name].__name__
            raise ReportError(f'"{name}" of {where} must be a {wanted}')
    return found


def _seconds(data: object) -> dict[str, float]:
    if not isinstance(data, dict) or not all(_is(each, float) for each in data.values()):
        raise ReportError('"seconds" must map ops to numbers')
    return data


def _case(data: object, number: int) -> CaseResult:
    where = f"case {number}"
    case = CaseResult(**_checked(data, _CASE, ("id", "op", "dtype", "kind", "status"), where))
    if case.status not in STATUSES:
        raise ReportError(f"{where} has the unknown status {case.status[:40]!r}")
    for point in case.samples or ():
        if not (_is(point, list) and len(point) == 3 and all(_is(x, float) for x in point)):
            raise ReportError(f'"samples" of {where} must be triples of finite numbers')
    if case.failures is not None:
        case.failures = [
            FailureSize(**_checked(each, _FAILURE, ("kind",), f"a failure of {where}"))
            for each in case.failures
        ]
    return case
