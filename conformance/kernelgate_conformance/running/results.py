"""A run's results as the host holds them, and the report made from them."""

import hashlib
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.judge import Failure, Outcome
from kernelgate_conformance.report import CaseResult, FailureSize, OpSummary, RegisteredKernel


@dataclass
class Result:
    id: str
    op: str
    kind: str
    dtype: str
    classes: Mapping[str, str]
    outcome: Outcome
    #: The outcome's status, once expectations are applied.
    status: str
    #: The numbers of the expectations that match the case, and of those that excused it.
    entries: list[int] = field(default_factory=list)
    excused_by: list[int] = field(default_factory=list)
    unexcused: list[Failure] = field(default_factory=list)
    remark: str | None = None
    #: The ceiling, by its key, that keeps an entry from excusing the reported failure.
    limits: dict[str, float] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return int(self.id.partition("@")[2] or 0)

    @property
    def failure(self) -> Failure | None:
        return next(iter(self.unexcused or self.outcome.failures), None)


def repro_command(backend: Backend, result: Result, profile: str | None, calls: str | None) -> str:
    words = ["kernelgate", "repro", *backend.options]
    if calls and "args" in result.classes:
        words += ["--calls", calls]
    if profile:
        words += ["--profile", profile]
    if result.unexcused and (result.limits or result.unexcused != result.outcome.failures):
        words += ["--failure", result.unexcused[0].kind]
        for key, limit in result.limits.items():
            words += [f"--{key.replace('_', '-')}", f"{limit:.10g}"]
    return shlex.join([*words, result.id])


def case_result(
    result: Result, backend: Backend, profile: str | None, calls: str | None = None
) -> CaseResult:
    case = CaseResult(result.id, result.op, result.dtype, result.kind, result.status)
    case.variant, case.notes = backend.variant_name, result.outcome.notes or None
    case.reason = result.remark or result.outcome.reason
    if (kernels := result.outcome.kernels) is not None:
        case.kernels = list(dict.fromkeys(x.name for x in kernels if x.origin == "own"))
    if relaxed := result.outcome.relaxed:
        case.relaxed = list(relaxed)
        case.reason = case.reason or f"passes only with {' and '.join(relaxed)} allowed"
    if failure := result.failure:
        case.reason = (
            f"{failure.reason} (known: {result.remark})" if result.remark else failure.reason
        )
        case.failure, case.error_ulps = failure.kind, failure.error_ulps
        case.samples = failure.samples or None
        case.repro = repro_command(backend, result, profile, calls)
        case.frame, case.framework_defect = failure.frame, failure.framework_defect
        case.failures = [
            FailureSize(x.kind, x.error_ulps, x.wrong, x.elements, x not in result.unexcused)
            for x in result.outcome.failures
        ]
    return case


def registered_kernels(
    registered: Mapping[str, list[str]], results: Iterable[Result]
) -> list[RegisteredKernel]:
    judged: dict[str, set[str]] = {}
    for name, dtype in {pair for result in results for pair in result.outcome.judged}:
        if not registered.get(name) or dtype in registered[name]:
            judged.setdefault(name, set()).add(dtype)
    return [
        RegisteredKernel(name, dtypes, sorted(judged.get(name, ())))
        for name, dtypes in sorted(registered.items())
    ]


def op_summaries(results: Iterable[Result], variant: str | None) -> list[OpSummary]:
    groups: dict[tuple[str, str, str], list[Outcome]] = {}
    for result in results:
        if result.outcome.status == "passed":
            groups.setdefault((result.op, result.kind, result.dtype), []).append(result.outcome)
    return [
        OpSummary(
            *key,
            worst_ulps=float(f"{max(x.worst_ulps for x in group):.4g}"),
            mean_ulps=float(
                f"{sum(x.total_ulps for x in group) / max(1, sum(x.elements for x in group)):.4g}"
            ),
            digest=hashlib.sha256(str([x.digest for x in group]).encode()).hexdigest()[:16],
            variant=variant,
        )
        for key, group in groups.items()
    ]
