"""Runs, jobs and attempts as a viewer may see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict
from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.planned import Dependency
from kernelgate_service.runs.states import Cause, Event
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.upstreams.views import InputView, input_views
from kernelgate_service.web.access.lookup import readable_job, readable_run
from kernelgate_service.web.access.rights import Rights

# The service writes these jobs' explanations by itself, from nothing that the job printed.
_PUBLIC_CAUSES = (Cause.FILTERED, Cause.LABEL, Cause.BLOCKED, Cause.NO_WORKER)


class Row(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class AttemptView(Row):
    id: int
    number: int
    round: int
    state: str
    requested_by: str | None
    queued_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class AttemptDetails(AttemptView):
    worker: str | None
    device: str | None
    device_model: str
    versions: dict[str, str]
    exit_code: int | None
    message: str


class JobState(Row):
    id: int
    name: str
    pool: str
    state: str
    attempt: int
    verdict: str | None
    excused: bool
    required: bool
    private: bool


class JobView(JobState):
    needs: list[str]
    skippable: bool
    cause: str | None
    detail: str
    skipped_by: str | None
    attempts: list[AttemptView]


class RunHeading(Row):
    id: int
    repository: str
    event: str
    pr_number: int | None
    branch: str
    head_branch: str
    tag: str | None
    title: str
    author: str
    sha: str
    state: str  # Of its jobs. Whether it may merge is its `conclusion`.
    hold: str | None
    problem: str | None
    created_at: datetime
    finished_at: datetime | None


class RunSummary(RunHeading):
    conclusion: str
    jobs: list[JobState]


class RunView(RunHeading):
    base_sha: str | None
    commit: str | None
    parent_id: int | None
    cancellation: str | None
    conditions: list[dict[str, Any]]
    parameters: dict[str, str] | None
    depends_on: list[Dependency] | None
    inputs: list[InputView] = []  # Of the jobs whose details the viewer may see.
    conclusion: str = ""  # The summary check: pending, success or failure.
    pr_state: str | None = None  # open, closed or merged
    newer_run: int | None = None  # The pull request's latest run, if this is not it.
    controllable: bool = False  # The viewer may re-run and cancel it.
    jobs: list[JobView]


class JobDetails(BaseModel):
    run: RunHeading
    job: JobView
    restricted: bool  # A private job of another vendor: what follows is left empty.
    controllable: bool
    command: str | None = None
    commands: list[str] = []  # Each step's shell text, from `setup` on.
    attempts: list[AttemptDetails] = []
    output_attempt_id: int | None = None


def summaries(session: Session, runs: Sequence[Run]) -> list[RunSummary]:
    # Plain rows, since building a thousand ORM objects would be most of a page's time.
    columns = [getattr(Job, name) for name in JobState.model_fields]
    jobs: dict[int, list[Any]] = {run.id: [] for run in runs}
    query = select(Job.run_id, *columns).where(Job.run_id.in_(jobs)).order_by(Job.id)
    for row in session.execute(query).mappings():
        jobs[row["run_id"]].append(JobState(**row))
    return [
        RunSummary(
            **dict(RunHeading.model_validate(run)),
            conclusion=lifecycle.conclusion(run, jobs[run.id]),
            jobs=jobs[run.id],
        )
        for run in runs
    ]


def get_run(session: Session, viewer: Rights, run_id: int) -> RunView:
    run = readable_run(session, viewer, run_id)
    attempts = selectinload(Job.attempts).defer(Attempt.only_tests)
    jobs = session.scalars(select(Job).filter_by(run_id=run.id).options(attempts)).all()
    view = RunView.model_validate(run)
    view.jobs = [_job_view(viewer, job) for job in sorted(jobs, key=lambda job: job.id)]
    view.inputs = input_views(filter(viewer.can_see_details, jobs))
    view.conclusion = lifecycle.conclusion(run)
    if run.pr_number is not None:
        pull = select(PullRequest.state).filter_by(repository=run.repository, number=run.pr_number)
        view.pr_state = session.scalar(pull)
    view.newer_run = newer_run(session, run)
    view.controllable = viewer.can_control(run)
    return view


def newer_run(session: Session, run: Run) -> int | None:
    if run.event != Event.PULL_REQUEST:
        return None
    return session.scalar(
        select(func.max(Run.id)).where(
            Run.repository == run.repository,
            Run.pr_number == run.pr_number,
            Run.event == Event.PULL_REQUEST,
            Run.id > run.id,
        )
    )


def get_job(session: Session, viewer: Rights, job_id: int) -> JobDetails:
    job = readable_job(session, viewer, job_id)
    details = JobDetails(
        run=RunHeading.model_validate(job.run),
        job=_job_view(viewer, job),
        restricted=not viewer.can_see_details(job),
        controllable=viewer.can_control(job.run) and not newer_run(session, job.run),
    )
    if not details.restricted:
        details.command, details.commands = job.plan.run, job.plan.commands
        details.attempts = [AttemptDetails.model_validate(attempt) for attempt in job.attempts]
        details.output_attempt_id = job.output_attempt_id
    return details


def _job_view(viewer: Rights, job: Job) -> JobView:
    view = JobView.model_validate(job)
    if not viewer.can_see_details(job) and job.cause not in _PUBLIC_CAUSES:
        view.detail = ""
    return view
