"""Earlier runs of the same change, whose evidence against it still counts."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.results.tables import Finding
from kernelgate_service.runs.states import Event, Verdict
from kernelgate_service.runs.tables import Job, Run

_GATED = (Event.PULL_REQUEST, Event.MERGE_GROUP)
_MOST_RUNS = 50


def earlier_jobs(session: Session, job: Job) -> list[Job]:
    """The job and its other shards, in runs of the same head or the same merged files."""
    run = job.run
    if run.event not in _GATED:
        return []
    earlier = select(Run.id).where(
        Run.repository == run.repository, Run.event.in_(_GATED), Run.id < run.id
    )
    run_ids = {*session.scalars(earlier.where(Run.sha == run.sha))}
    if run.tree:
        run_ids.update(session.scalars(earlier.where(Run.tree == run.tree)))
    if not run_ids:
        return []
    query = select(Job).where(Job.run_id.in_(sorted(run_ids)[-_MOST_RUNS:]), Job.pool == job.pool)
    name = job.plan.unsharded_name
    return [j for j in session.scalars(query.order_by(Job.id)) if j.plan.unsharded_name == name]


def blamed_tests(session: Session, jobs: list[Job]) -> dict[int, set[str]]:
    """By job, the tests that were `new` there, or were still being judged."""
    query = select(Finding.job_id, Finding.name).where(
        Finding.job_id.in_([job.id for job in jobs]),
        Finding.verdict.is_(None) | (Finding.verdict == Verdict.NEW),
    )
    found: dict[int, set[str]] = {}
    for job_id, name in session.execute(query) if jobs else ():
        found.setdefault(job_id, set()).add(name)
    return found


def difference(earlier: Job, job: Job) -> Literal["base", "inputs"] | None:
    def given(each: Job) -> object:
        plan, run = each.plan, each.run
        secrets = plan.secrets if run.trusted else []
        return each.inputs_key, run.depends_on, plan.commands, plan.image, secrets

    if given(earlier) != given(job):
        return "inputs"
    same = earlier.run.tree == job.run.tree or earlier.run.commit == job.run.commit
    return None if same else "base"


def earlier_pushes(session: Session, job: Job) -> list[Job]:
    """The job and its other shards, where they blamed an earlier head of the pull request."""
    run = job.run
    query = (
        select(Job)
        .join(Job.run)
        .where(Run.repository == run.repository, Run.pr_number == run.pr_number, Run.id < run.id)
        .where(Run.event == Event.PULL_REQUEST, Job.pool == job.pool, Job.verdict == Verdict.NEW)
        .order_by(Job.id.desc())
        .limit(_MOST_RUNS)
    )
    name = job.plan.unsharded_name
    return [each for each in session.scalars(query) if each.plan.unsharded_name == name]
