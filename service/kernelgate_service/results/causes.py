"""A job's failures, grouped by their likely cause as the suite's own summary groups them."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from kernelgate_conformance import causes
from kernelgate_conformance.report import CaseResult
from kernelgate_service.results import attempt_results, queries
from kernelgate_service.results.queries import CaseDetail
from kernelgate_service.results.tables import ResultSet
from kernelgate_service.runs.tables import Job

_MOST_GROUPED = 5000  # Those that block come first. Any others are only counted.


@dataclass(frozen=True)
class Cause:
    """Failures with one verdict. A test that is not a conformance case stands alone."""

    title: str
    count: int
    smallest: str  # The smallest call that fails, where the suite found one, and else a message.
    example: CaseDetail  # The case that it is of.
    ops: list[str]
    failure: str = ""
    shared: str = ""  # The dtypes, and the classes that the cases have in common.


def of_job(session: Session, job: Job, limit: int, results: ResultSet | None = None) -> list[Cause]:
    """Those that block come first, and of those the worst. With `results`, only that attempt's."""
    most = _MOST_GROUPED if job.plan.conform else limit
    if results:
        failures = attempt_results.failures(session, results, most)
    else:
        failures = queries.failures(session, job, most)
    if job.plan.conform is None:
        return [_alone(test) for test in failures]
    alike: dict[tuple[object, ...], dict[str, CaseDetail]] = {}
    for case in failures:
        alike.setdefault((case.blocks, case.verdict), {})[case.name] = case
    found: list[Cause] = []
    for cases in alike.values():
        reported = [_as_reported(case) for case in cases.values() if _op(case)]
        for cause in causes.causes(reported, {each.status for each in reported})[:limit]:
            example, count = cases[cause.example.id], len(cause.cases)
            about = cause.ops, cause.failure, cause.shared
            found.append(Cause(cause.title, count, cause.smallest, example, *about))
        found += [_alone(case) for case in cases.values() if not _op(case)]
    return found[:limit]


def _alone(test: CaseDetail) -> Cause:
    return Cause(test.name, 1, test.message, test, [])


def _op(case: CaseDetail) -> str:
    """Of a case that only the base has, the id alone is known."""
    return case.op or (case.name.partition("/")[0] if case.status == "absent" else "")


def _as_reported(case: CaseDetail) -> CaseResult:
    kind, dtype = (case.kind, case.dtype) if case.op else [*case.name.split("/"), "", ""][1:3]
    otherwise = {"xpassed": None, "passed": "relaxation" if case.relaxed else "failed"}
    return CaseResult(
        *(case.name, _op(case), dtype, kind or "forward", case.status, case.message),
        failure=case.failure or otherwise.get(case.status, case.status),
        error_ulps=case.error_ulps,
        notes=case.notes,
        frame=case.frame,
        framework_defect=case.framework_defect,
    )
