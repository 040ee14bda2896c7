"""Flakes as they were seen, their totals, and quarantines."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base, TypedJson, owned_by
from kernelgate_service.verdicts.facts import Failure


class Flake(Base):
    """A test failed and passed in one job, and the change under test was not shown to be why."""

    __tablename__ = "flakes"
    __table_args__ = (Index(None, "series_id", "name", "at"),)

    job_id: Mapped[int] = owned_by("jobs.id")
    name: Mapped[str] = mapped_column(primary_key=True)
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"))
    run_id: Mapped[int]
    pr_number: Mapped[int | None]
    author: Mapped[str]
    signature: Mapped[str]  # The loose one.
    failure: Mapped[Failure | None] = mapped_column(TypedJson(Failure))  # With its measures.
    excused: Mapped[bool]  # False for a wrong value at first sight.
    first: Mapped[bool]  # In the job's first report. Only those count towards a rate.
    seconds: Mapped[float]  # Its share of the device time that judging the job took.
    at: Mapped[datetime]


class FlakyTest(Base):
    """Totals that a background task keeps up to date, so that lists need not compute them."""

    __tablename__ = "flaky_tests"

    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    flakes: Mapped[int]  # Among `runs`.
    runs: Mapped[int]
    outcomes: Mapped[str]  # The latest, oldest first: see `tracking.Outcome`.
    first_seen: Mapped[datetime | None]
    last_seen: Mapped[datetime | None]
    seconds: Mapped[float]


class Quarantine(Base):
    __tablename__ = "quarantines"
    __table_args__ = (Index(None, "repository", "released_at"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    repository: Mapped[str]
    name: Mapped[str]
    pool: Mapped[str | None]  # None: everywhere.
    private: Mapped[bool]  # Only private jobs run it, so its name stays off GitHub.
    disabled: Mapped[bool]  # It does not run at all.
    broken: Mapped[bool] = mapped_column(default=False)
    reason: Mapped[str]
    owner: Mapped[str]
    by: Mapped[str]
    cause: Mapped[str] = mapped_column(index=True)  # Those that share one share an issue.
    since: Mapped[datetime]
    released_at: Mapped[datetime | None]
    released_by: Mapped[str | None]
