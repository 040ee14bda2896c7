"""Whether a recorded model runs right on a job's device, over all its shards."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_conformance import model_calls
from kernelgate_service.results.cases import CallsReport
from kernelgate_service.results.tables import JobResults
from kernelgate_service.runs.tables import Job

_MOST_LISTED = 200


@dataclass(frozen=True)
class JudgedCall:
    op: str
    state: str  # wrong, fallback, missing or unjudged.
    text: str
    count: int
    source: str
    # The case that decides its state.
    job_id: int
    case: str
    kind: str
    reason: str


@dataclass(frozen=True)
class ModelCalls:
    total: int
    counts: dict[str, int]  # By state. They fall short of the total until every shard has reported.
    listed: list[JudgedCall]  # Those that are not right, in the order of their first use.


def joined(reports: Iterable[CallsReport | None]) -> CallsReport | None:
    """A later report's case replaces an earlier one's."""
    known = [report for report in reports if report]
    cases = {case.id: case for report in known for case in report.cases}
    return CallsReport(known[-1].calls, list(cases.values())) if known else None


def of_job(session: Session, job: Job) -> ModelCalls | None:
    if not (job.plan.conform and job.plan.conform.calls):
        return None
    shards = JobResults.job_id.in_([shard.id for shard in job.shards()])
    rows = session.execute(select(JobResults.job_id, JobResults.calls).where(shards)).all()
    report = joined(row.calls for row in rows)
    if report is None:
        return None
    jobs = {case.id: row.job_id for row in rows if row.calls for case in row.calls.cases}
    answers = model_calls.call_answers(report.calls, report.cases)
    listed = [
        JudgedCall(
            *(each.case.op, each.state, each.call.text, each.call.count, each.call.source),
            *(jobs[each.case.id], each.case.id, each.case.kind, each.case.reason or ""),
        )
        for each in model_calls.to_mention(answers, _MOST_LISTED)
    ]
    return ModelCalls(len(report.calls), dict(Counter(each.state for each in answers)), listed)
