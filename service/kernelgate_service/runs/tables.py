"""Runs, jobs and attempts. Change them through `lifecycle`."""

from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship, validates

from kernelgate_service.core import clock
from kernelgate_service.core.database.base import Base, TypedJson
from kernelgate_service.runs.lost_tests import LostTests
from kernelgate_service.runs.planned import AttemptPlan, Dependency, PlannedJob
from kernelgate_service.runs.states import ATTEMPT_MOVES, JOB_MOVES, State, checked_move
from kernelgate_workers.protocol.messages import FailedStep

# Ids appear in links and file names, so one that was pruned is never given out again.
_FRESH_IDS = {"sqlite_autoincrement": True}


class Run(Base):
    __tablename__ = "runs"
    __table_args__ = (
        Index(None, "repository", "pr_number", "id"),
        Index(None, "repository", "branch", "event", "id"),
        Index(None, "repository", "tree"),
        _FRESH_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str | None] = mapped_column(unique=True)  # Set it where a trigger may come twice.
    repository: Mapped[str]
    event: Mapped[str]
    pr_number: Mapped[int | None]
    branch: Mapped[str] = mapped_column(default="")  # For a pull request, its base.
    head_branch: Mapped[str] = mapped_column(default="")
    tag: Mapped[str | None]
    title: Mapped[str] = mapped_column(default="")
    author: Mapped[str] = mapped_column(default="")
    parent_id: Mapped[int | None] = mapped_column(index=True)  # The run that a baseline run serves.

    # The pinned inputs. `commit` is what jobs check out: the head merged into the base.
    sha: Mapped[str] = mapped_column(index=True)
    base_sha: Mapped[str | None]
    commit: Mapped[str | None]
    tree: Mapped[str | None]
    config_sha: Mapped[str | None]  # Where the pipeline and expectations are read.
    parameters: Mapped[dict[str, str] | None]
    depends_on: Mapped[list[Dependency] | None] = mapped_column(TypedJson(list[Dependency]))
    trusted: Mapped[bool] = mapped_column(default=False)  # Only trusted code gets secrets.
    approved_by: Mapped[str | None]  # A maintainer whose review approves this commit.
    # Of a merge group: those that its pull requests were allowed to lose.
    accepted_lost_tests: Mapped[list[str] | None]
    priority: Mapped[int]

    state: Mapped[str] = mapped_column(default=State.WAITING, index=True)
    hold: Mapped[str | None]  # Why nothing may start yet.
    problem: Mapped[str | None]  # Why nothing can run: a conflict, a broken pipeline.
    cancellation: Mapped[str | None]  # Who or what cancelled it.
    # What else the summary check needs: {"name", "met": true, false or null (pending), "text"}.
    conditions: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    unreported: Mapped[bool] = mapped_column(default=False, index=True)

    created_at: Mapped[datetime] = mapped_column(default=lambda: clock.now(), index=True)
    updated_at: Mapped[datetime] = mapped_column(default=lambda: clock.now())
    finished_at: Mapped[datetime | None]

    jobs: Mapped[list["Job"]] = relationship(
        back_populates="run", order_by="Job.id", cascade="all, delete-orphan", passive_deletes=True
    )


HAS_PINS = text("inputs_key IS NOT NULL")


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("run_id", "name"),
        Index("ix_jobs_pinned", "inputs_key", sqlite_where=HAS_PINS, postgresql_where=HAS_PINS),
        _FRESH_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"))
    name: Mapped[str]
    pool: Mapped[str]
    needs: Mapped[list[str]]
    required: Mapped[bool]
    skippable: Mapped[bool]
    private: Mapped[bool]
    spec: Mapped[dict[str, Any]]
    demands: Mapped[dict[str, Any] | None]  # These two are the plan's, kept here for queries.
    inputs_key: Mapped[str | None]

    state: Mapped[str] = mapped_column(default=State.WAITING)
    cause: Mapped[str | None] = mapped_column(index=True)
    attempt: Mapped[int] = mapped_column(default=1)
    verdict: Mapped[str | None]
    excused: Mapped[bool] = mapped_column(default=False)  # It failed, and does not block.
    detail: Mapped[str] = mapped_column(default="")  # A sentence on why it is in this state.
    skipped_by: Mapped[str | None]
    lost_tests: Mapped[LostTests | None] = mapped_column(TypedJson(LostTests))
    # What to queue once its needs are met.
    next_plan: Mapped[AttemptPlan | None] = mapped_column(TypedJson(AttemptPlan))
    # Whose artifacts its dependants get. It may be another run's, where a build is reused.
    output_attempt_id: Mapped[int | None] = mapped_column(index=True)

    run: Mapped[Run] = relationship(back_populates="jobs")
    attempts: Mapped[list["Attempt"]] = relationship(
        back_populates="job",
        order_by="Attempt.id",
        cascade="all, delete-orphan",
        passive_deletes=True,
    )

    @validates("state")
    def _check_move(self, _column: str, state: str) -> str:
        return checked_move(f"job {self.id}", JOB_MOVES, self.state, state)

    @cached_property
    def plan(self) -> PlannedJob:
        return PlannedJob.model_validate(self.spec)

    def replan(self, plan: PlannedJob) -> None:
        self.spec = plan.model_dump(mode="json", exclude_defaults=True)
        self.demands, self.inputs_key = plan.demands, plan.inputs_key
        vars(self).pop("plan", None)

    def shards(self) -> list["Job"]:
        """It and the other shards of its job. A job that is not sharded is its only one."""
        if not self.plan.shard:
            return [self]
        name = self.plan.unsharded_name
        return [job for job in self.run.jobs if job.plan.unsharded_name == name]

    def gets_files_of(self, need: "Job") -> bool:
        """A private job's files reach only the same vendor's private jobs."""
        return not need.private or (self.private and self.pool == need.pool)

    def all_needs(self) -> list["Job"]:
        """Its needs and theirs, nearest first."""
        by_name = {job.name: job for job in self.run.jobs} if self.needs else {}
        names = list(self.needs)
        for name in names:
            names.extend(need for need in by_name[name].needs if need not in names)
        return [by_name[name] for name in names]


class Attempt(Base):
    """One try at a job, and its place in the queue. Once ended it never changes."""

    __tablename__ = "attempts"
    __table_args__ = (
        UniqueConstraint("job_id", "number", "round"),
        Index(None, "state", "pool", "priority", "turn"),
        Index(None, "pool", "finished_at"),
        _FRESH_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    run_id: Mapped[int] = mapped_column(index=True)
    number: Mapped[int]
    round: Mapped[int] = mapped_column(default=0)  # Above 0: it confirms the attempt's failure.
    requested_by: Mapped[str | None]

    pool: Mapped[str]
    priority: Mapped[int]
    turn: Mapped[datetime]
    only_tests: Mapped[list[str] | None]
    without_tests: Mapped[list[str] | None]
    avoid_device: Mapped[str | None]
    require_device: Mapped[str | None]
    demands: Mapped[dict[str, Any] | None]  # Its job's.

    state: Mapped[str] = mapped_column(default=State.QUEUED)
    lease_hash: Mapped[str | None] = mapped_column(unique=True)
    lease_expires_at: Mapped[datetime | None]
    worker: Mapped[str | None]
    device: Mapped[str | None]  # "WORKER/CARD"
    cards: Mapped[list[str] | None]  # Every slot that it got, where it needed several.
    device_model: Mapped[str] = mapped_column(default="")
    versions: Mapped[dict[str, str]] = mapped_column(default=dict)

    outcome: Mapped[str | None]  # The protocol's `Outcome`.
    exit_code: Mapped[int | None]
    message: Mapped[str] = mapped_column(default="")
    missing_reports: Mapped[list[str]] = mapped_column(default=list)
    failed_step: Mapped[FailedStep | None] = mapped_column(TypedJson(FailedStep))

    queued_at: Mapped[datetime]
    unserved_since: Mapped[datetime | None]  # Queued, with no live worker that could take it.
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    job: Mapped[Job] = relationship(back_populates="attempts")

    @validates("state")
    def _check_move(self, _column: str, state: str) -> str:
        return checked_move(f"attempt {self.id}", ATTEMPT_MOVES, self.state, state)

    @property
    def is_whole(self) -> bool:
        """It was asked to run every test."""
        return self.only_tests is None and self.without_tests is None


IS_ARTIFACT = text("kind = 'artifact'")  # Spelt out, since a parameter cannot match an index.


class StoredFile(Base):
    """One that an attempt handed in. Its bytes are in the blob store, by checksum."""

    __tablename__ = "files"
    __table_args__ = (
        UniqueConstraint("attempt_id", "kind", "path"),
        # Reports stay as long as their runs. With this, pruning reads only what it may delete.
        Index(
            "ix_files_artifacts",
            "attempt_id",
            sqlite_where=IS_ARTIFACT,
            postgresql_where=IS_ARTIFACT,
        ),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    attempt_id: Mapped[int] = mapped_column(ForeignKey("attempts.id", ondelete="CASCADE"))
    kind: Mapped[str]  # The protocol's `FileKind`.
    path: Mapped[str]
    sha256: Mapped[str] = mapped_column(index=True)
    size: Mapped[int]
    executable: Mapped[bool] = mapped_column(default=False)
    link: Mapped[str | None]
