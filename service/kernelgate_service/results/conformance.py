"""The suite's JSON report, as cases."""

from collections import Counter
from dataclasses import asdict
from itertools import islice
from typing import IO

from kernelgate_conformance.model_calls import is_as_given
from kernelgate_conformance.report import (
    CaseResult,
    ListedCall,
    RegisteredKernel,
    Report,
    ReportError,
)
from kernelgate_service.results.cases import (
    FAILING,
    MAX_CASES,
    MAX_MESSAGE,
    CallsReport,
    Case,
    Detail,
    Group,
    KernelReport,
    Parsed,
    clean_name,
    clip,
)
from kernelgate_service.results.signatures import fingerprints

MAX_BYTES = 256 * 2**20  # It is parsed in memory.
_MAX_SAMPLES = 200
_MAX_NOTES = 20
_MAX_KERNELS = 20_000
_MAX_LABELS = 50
_MAX_CALLS, _CALL_TEXT = 20_000, 500  # For the model's summary. Every case is stored as usual.


def read_conformance(path: str, source: IO[bytes]) -> Parsed:
    raw = source.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        return Parsed(problems=[f"{path} is larger than {MAX_BYTES:,} bytes; shard the job."])
    try:
        report = Report.parse(raw)
    except ReportError as error:
        return Parsed(problems=[f"{path} cannot be read: {error}."])
    if len(report.cases) > MAX_CASES:
        return Parsed(problems=[f"{path} has more than {MAX_CASES:,} cases; shard the job."])
    if len(report.kernels or ()) > _MAX_KERNELS:
        return Parsed(problems=[f"{path} lists more than {_MAX_KERNELS:,} kernels."])
    parsed = Parsed(
        backend=clean_name(report.backend),
        profile=clean_name(report.profile),
        accuracy=[asdict(summary) for summary in report.ops],
        kernels=_kernels(report),
        calls=_calls(report),
    )
    if not report.complete:
        parsed.problems.append("The suite stopped before every case had a result.")
    passes: dict[tuple[str, str, str, str], Case] = {}  # One object serves a group's passes.
    cases, sizes = parsed.cases, Counter(result.op for result in report.cases)
    for result in report.cases:
        key = (result.op, result.dtype, result.kind, result.variant or "")
        if (case := passes.get(key)) is None:
            group = Group(*map(_label, (*key, report.families.get(result.op, ""))))
            share = min(max(report.seconds.get(result.op, 0), 0), 1e9) / sizes[result.op]
            case = passes[key] = Case("passed", group, share)
        if result.status != "passed" or result.notes or result.relaxed:
            case = Case(result.status, case.group, case.seconds, _detail(result, report.seed))
        name = clean_name(result.id)
        if name not in cases or (case.status != "passed" and cases[name].status not in FAILING):
            cases[name] = case
    return parsed


def _label(text: str) -> str:
    return clean_name(text[:100])


def _labels(texts: list[str] | None) -> list[str]:
    return [_label(text) for text in (texts or [])[:_MAX_LABELS]]


def _kernels(report: Report) -> KernelReport | None:
    """None for a suite that is too old to say."""
    if report.kernels is None:
        return KernelReport(_labels(report.kinds), None) if report.kernel_evidence else None
    registered = [
        RegisteredKernel(_label(each.name), _labels(each.dtypes), _labels(each.judged_dtypes))
        for each in report.kernels
    ]
    return KernelReport(_labels(report.kinds), registered)


def _calls(report: Report) -> CallsReport | None:
    if report.calls is None:
        return None
    calls = [
        ListedCall(_label(x.key), clip(x.text, _CALL_TEXT), x.count, clip(x.source, _CALL_TEXT))
        for x in report.calls[:_MAX_CALLS]
    ]
    cases = [
        CaseResult(
            *(clean_name(x.id), _label(x.op), _label(x.dtype), _label(x.kind), x.status),
            reason=x.reason and clip(x.reason, _CALL_TEXT),
            notes={"oracle": _label((x.notes or {}).get("oracle", ""))},
        )
        for x in islice(filter(is_as_given, report.cases), 2 * _MAX_CALLS)
    ]
    return CallsReport(calls, cases)


def _detail(result: CaseResult, seed: int) -> Detail:
    detail = Detail(
        message=clip(result.reason or "", MAX_MESSAGE),
        failure=_label(result.failure or ""),
        error_ulps=result.error_ulps,
        reproduce=result.repro and clip(result.repro, MAX_MESSAGE),
        samples=result.samples and result.samples[:_MAX_SAMPLES],
        relaxed=_labels(result.relaxed) or None,
        kernels=_labels(result.kernels) or None,
        frame=result.frame and clean_name(result.frame),
        framework_defect=result.framework_defect and clip(result.framework_defect, MAX_MESSAGE),
    )
    if result.failures:
        sizes = result.failures[:_MAX_LABELS]
        detail.failures = [asdict(size) | {"kind": _label(size.kind)} for size in sizes]
    if result.notes:
        notes = list(result.notes.items())[:_MAX_NOTES]
        detail.notes = {_label(key): clip(text, MAX_MESSAGE) for key, text in notes}
    if result.status in FAILING:
        # A measured error is compared by its size, so a smaller one is still the same failure.
        account = detail.message if result.error_ulps is None else ""
        kind = f"{result.status} {detail.failure} seed {seed}"
        detail.exact, detail.loose = fingerprints(kind, account)
    return detail
