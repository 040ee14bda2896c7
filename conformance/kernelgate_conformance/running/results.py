"""A run's results as the host holds them, and the report made from them."""

import hashlib
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kernelgate_conformance.backends import Backend
from kernelgate_conformance.judge import Failure, Outcome
from kernelgate_conformance.report import CaseResult, OpSummary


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

    @property
    def failure(self) -> Failure | None:
        return next(iter(self.unexcused or self.outcome.failures), None)


def repro_command(backend: Backend, case_id: str, profile: str | None = None) -> str:
    words = ["kernelgate", "repro", "--backend", backend.name]
    if backend.python != sys.executable:
        words += ["--python", backend.python]
    if backend.variant_name:
        words += ["--variant", backend.variant_name]
    if profile:
        words += ["--profile", profile]
    return shlex.join([*words, case_id])


def case_result(result: Result, backend: Backend, profile: str | None) -> CaseResult:
    case = CaseResult(result.id, result.op, result.dtype, result.kind, result.status)
    case.variant, case.notes = backend.variant_name, result.outcome.notes or None
    case.reason = result.remark or result.outcome.reason
    if failure := result.failure:
        case.reason = (
            f"{failure.reason} (known: {result.remark})" if result.remark else failure.reason
        )
        case.failure, case.error_ulps = failure.kind, failure.error_ulps
        case.samples = (failure.samples or None) if result.unexcused else None
        case.repro = repro_command(backend, result.id, profile)
    return case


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
