"""What judging a job remembers between rounds."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core import clock
from kernelgate_service.core.database.base import Base, TypedJson, flag, owned_by
from kernelgate_service.runs.planned import AttemptPlan


class Unjudged(Base):
    """An attempt that has ended, and whose job has yet to hear of it."""

    __tablename__ = "unjudged_attempts"

    attempt_id: Mapped[int] = owned_by("attempts.id")
    run_id: Mapped[int]
    stored: Mapped[bool] = mapped_column(default=False)  # Its results are.
    tries: Mapped[int] = mapped_column(default=0)
    since: Mapped[datetime] = mapped_column(default=lambda: clock.now())
    due_at: Mapped[datetime] = mapped_column(default=lambda: clock.now())


class Inquiry(Base):
    """A job's questions to its base, or its wait for its other shards."""

    __tablename__ = "inquiries"

    job_id: Mapped[int] = owned_by("jobs.id")
    since_attempt_id: Mapped[int]  # A person's re-run starts it afresh.
    commit: Mapped[str]
    pending: Mapped[AttemptPlan | None] = mapped_column(TypedJson(AttemptPlan))  # Not yet queued.
    shards: Mapped[list[str] | None]  # The jobs that are to run it. None: the job itself.
    baseline_run_id: Mapped[int | None] = mapped_column("control_run_id")  # The latest.
    earlier_run_ids: Mapped[list[int] | None] = mapped_column(TypedJson(list[int]))
    closed: Mapped[str | None]  # Why the base cannot answer.
    awaits_shards: Mapped[bool] = flag()

    @property
    def run_ids(self) -> list[int]:
        return [*(self.earlier_run_ids or ()), *filter(None, [self.baseline_run_id])]


class InvalidatedAttempt(Base):
    """An attempt whose results say nothing about its code."""

    __tablename__ = "spoilt_attempts"

    attempt_id: Mapped[int] = owned_by("attempts.id")
    job_id: Mapped[int] = mapped_column(index=True)
    why: Mapped[str]


class Setback(Base):
    """An attempt that ended badly as a whole, in a way that its code may have caused."""

    __tablename__ = "setbacks"

    attempt_id: Mapped[int] = owned_by("attempts.id")
    job_id: Mapped[int] = mapped_column(index=True)
    why: Mapped[str]
    grave: Mapped[bool]  # Even one is seldom chance: a crash among tests, or a broken card.
