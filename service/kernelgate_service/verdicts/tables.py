"""What judging a job remembers between rounds."""

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base, TypedJson, owned_by
from kernelgate_service.runs.planned import AttemptPlan


class Inquiry(Base):
    """A job's questions to its base."""

    __tablename__ = "inquiries"

    job_id: Mapped[int] = owned_by("jobs.id")
    since_attempt_id: Mapped[int]  # A person's re-run starts it afresh.
    commit: Mapped[str]
    pending: Mapped[AttemptPlan | None] = mapped_column(TypedJson(AttemptPlan))  # Not yet queued.
    baseline_run_id: Mapped[int | None] = mapped_column("control_run_id")
    closed: Mapped[str | None]  # Why the base cannot answer.


class InvalidatedAttempt(Base):
    """An attempt that says nothing about its code."""

    __tablename__ = "spoilt_attempts"

    attempt_id: Mapped[int] = owned_by("attempts.id")
    job_id: Mapped[int] = mapped_column(index=True)
    why: Mapped[str]
