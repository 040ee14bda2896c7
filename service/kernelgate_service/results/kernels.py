"""Which of a device's registered kernels a job's cases judged, over all its shards."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_conformance import kernel_coverage
from kernelgate_service.results.cases import KernelReport
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs.tables import Job

Dtypes = dict[str, list[str]]  # By kernel. A list is empty where the registry names no dtypes.


@dataclass(frozen=True)
class KernelCoverage:
    gradients: bool  # Whether gradient cases were asked for.
    complete: bool  # Every shard has reported.
    registered: int | None = None  # None where the backend cannot know.
    judged: int = 0
    unjudged: Dtypes = field(default_factory=dict)
    partly_judged: Dtypes = field(default_factory=dict)  # With the dtypes in which it is not.
    added_unjudged: Dtypes = field(default_factory=dict)  # Of those two, what the base lacks.


def joined(reports: Iterable[KernelReport | None]) -> KernelReport | None:
    known = [report for report in reports if report]
    kinds = sorted({kind for report in known for kind in report.kinds})
    registered = kernel_coverage.joined(report.registered for report in known)
    return KernelReport(kinds, registered) if known else None


def registry(report: KernelReport | None) -> Dtypes | None:
    if report is None or report.registered is None:
        return None
    return {kernel.name: kernel.dtypes for kernel in report.registered}


def beyond(these: Dtypes, those: Dtypes) -> Dtypes:
    """What `these` register and `those` do not."""
    extra = {name: sorted({*dtypes} - {*those.get(name, ())}) for name, dtypes in these.items()}
    return {name: dtypes for name, dtypes in extra.items() if dtypes or name not in those}


def named(kernels: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{name} ({' '.join(dtypes)})" if dtypes else name for name, dtypes in kernels.items()]


def of_job(session: Session, job: Job) -> KernelCoverage | None:
    return coverage(session, [shard.id for shard in job.shards()]) if job.plan.conform else None


def coverage(session: Session, shard_ids: Sequence[int]) -> KernelCoverage | None:
    """None where no shard's report says anything of kernels."""
    query = select(JobResults.kernels, JobResults.added_kernels)
    rows = session.execute(query.where(JobResults.job_id.in_(shard_ids))).all()
    report = joined(row.kernels for row in rows)
    if report is None:
        return None
    gradients = not report.kinds or "gradient" in report.kinds
    complete = sum(row.kernels is not None for row in rows) == len(shard_ids)
    if report.registered is None:
        return KernelCoverage(gradients, complete)
    kernels = report.registered
    unjudged = {each.name: each.dtypes for each in kernels if not each.judged}
    partly = {k.name: k.unjudged_dtypes for k in kernels if k.judged and k.unjudged_dtypes}
    # Until every shard has reported, another may yet judge what these did not.
    added = {k: v for row in rows if complete for k, v in (row.added_kernels or {}).items()}
    among = {
        name: [dtype for dtype in dtypes if dtype in added[name]]
        for name, dtypes in (unjudged | partly).items()
        if name in added and (not dtypes or {*dtypes} & {*added[name]})
    }
    judged = len(kernels) - len(unjudged)
    return KernelCoverage(gradients, complete, len(kernels), judged, unjudged, partly, among)
