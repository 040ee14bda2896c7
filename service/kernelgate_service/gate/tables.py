"""What the gate has done already."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class HandledComment(Base):
    """A comment can come by webhook and by reconciliation; its commands run once."""

    __tablename__ = "github_handled_comments"

    digest: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(index=True)


class SkipRecord(Base):
    """One job skipped on one pull request. It outlives the runs that it names."""

    __tablename__ = "skips"
    __table_args__ = (Index(None, "repository", "pr_number"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    repository: Mapped[str]
    pr_number: Mapped[int]
    run_id: Mapped[int]  # The latest run that it held for.
    job: Mapped[str]
    pool: Mapped[str]
    label: Mapped[str]
    by: Mapped[str]
    at: Mapped[datetime] = mapped_column(index=True)
    withdrawn_at: Mapped[datetime | None]
    merged_at: Mapped[datetime | None]
    base_run_id: Mapped[int | None]  # The run of this job on the base branch, after the merge.


class Watch(Base):
    """How far a periodic look at a repository has got: reconciliation, or one schedule."""

    __tablename__ = "github_watches"

    repository: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    since: Mapped[datetime]
    until: Mapped[datetime]
