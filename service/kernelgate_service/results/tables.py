"""Results, stored so that passes cost almost nothing.

A catalog is a sorted list of test names, stored once however many attempts ran those tests. An
attempt's results are then one compressed status byte for each place in its catalog.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base, TypedJson, flag, owned_by
from kernelgate_service.results.cases import CallsReport, KernelReport, ReportFile


class Catalog(Base):
    __tablename__ = "catalogs"

    digest: Mapped[str] = mapped_column(primary_key=True)
    first_names: Mapped[list[str]]  # Of each page.
    groups: Mapped[bytes]  # zlib of JSON: the distinct `Group`s.
    grouping: Mapped[bytes]  # zlib of little-endian uint32: each name's place in `groups`.


class CatalogPage(Base):
    __tablename__ = "catalog_pages"

    catalog: Mapped[str] = owned_by("catalogs.digest")
    number: Mapped[int] = mapped_column(primary_key=True)
    names: Mapped[bytes]  # zlib of UTF-8, a name a line.


class Series(Base):
    """The runs of one job over time, with all its shards. A test's history is kept per series."""

    __tablename__ = "series"
    __table_args__ = (UniqueConstraint("repository", "job", "pool", "variant"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    repository: Mapped[str]
    job: Mapped[str]
    pool: Mapped[str]
    variant: Mapped[str]
    private: Mapped[bool]


class ResultSet(Base):
    """What one attempt reported."""

    __tablename__ = "result_sets"
    __table_args__ = (
        Index(None, "series_id", "commit"),
        Index(None, "series_id", "attempt_id"),
        Index(None, "series_id", "first", "at", "catalog"),
    )

    attempt_id: Mapped[int] = owned_by("attempts.id")
    job_id: Mapped[int] = mapped_column(index=True)
    run_id: Mapped[int]
    series_id: Mapped[int] = mapped_column(ForeignKey("series.id"))
    commit: Mapped[str]
    device: Mapped[str]
    environment: Mapped[str]  # The device's model and driver.
    at: Mapped[datetime]
    first: Mapped[bool]  # A job's first report, which no earlier failure prompted.
    whole: Mapped[bool]  # The whole job ran, asked to or not.
    trimmed: Mapped[bool] = flag()  # All of it ran but the excused failures that were left out.
    stopped: Mapped[bool] = flag()  # These two are a `Parsed`'s.
    went_on: Mapped[bool] = flag()
    log_complaint: Mapped[str | None]  # What its log says that an infrastructure rule matches.
    invalidated: Mapped[bool] = mapped_column("void", default=False)  # By infrastructure.
    problems: Mapped[list[str]]
    failing: Mapped[int]  # Failures, with those that the runner's own retry cleared.

    catalog: Mapped[str] = mapped_column(ForeignKey("catalogs.digest"), index=True)
    statuses: Mapped[bytes]  # zlib of places in `STATUSES`.
    # zlib of little-endian float32, where the report times its tests.
    seconds: Mapped[bytes | None] = mapped_column(deferred=True)
    accuracy: Mapped[bytes | None] = mapped_column(deferred=True)  # zlib of JSON op summaries.
    files: Mapped[dict[str, ReportFile] | None] = mapped_column(
        TypedJson(dict[str, ReportFile]), deferred=True
    )
    # The tests that a pull request's diff touches, in a report of all that could run.
    changed: Mapped[list[str] | None]


class DetailPage(Base):
    """The `Detail`s of the names on one page of the attempt's catalog."""

    __tablename__ = "detail_pages"

    attempt_id: Mapped[int] = owned_by("result_sets.attempt_id")
    number: Mapped[int] = mapped_column(primary_key=True)
    details: Mapped[bytes]  # zlib of JSON, by name.


class JobResults(Base):
    """Each test's latest result over a job's attempts."""

    __tablename__ = "job_results"

    job_id: Mapped[int] = owned_by("jobs.id")
    backend: Mapped[str | None]  # Set for conformance jobs.
    profile: Mapped[str | None]
    counts: Mapped[dict[str, Any]]
    catalog: Mapped[str] = mapped_column(ForeignKey("catalogs.digest"), index=True)
    statuses: Mapped[bytes]
    kernels: Mapped[KernelReport | None] = mapped_column(TypedJson(KernelReport), deferred=True)
    calls: Mapped[CallsReport | None] = mapped_column(TypedJson(CallsReport), deferred=True)
    # The dtypes of each kernel that the base does not register. None until the two are compared.
    added_kernels: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)


class Finding(Base):
    """The verdict on one test that failed, or lost coverage, in a job."""

    __tablename__ = "findings"

    job_id: Mapped[int] = owned_by("jobs.id")
    name: Mapped[str] = mapped_column(primary_key=True)
    verdict: Mapped[str | None]  # None while evidence is being gathered.
    blocks: Mapped[bool]
    evidence: Mapped[str]
    evidence_run_id: Mapped[int | None]
    attempt_id: Mapped[int | None]  # Where it first failed.


class Note(Base):
    """A sentence for the job's check."""

    __tablename__ = "job_notes"

    job_id: Mapped[int] = owned_by("jobs.id")
    number: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]


class ExpectationsFile(Base):
    """As last read, since `git blame` is too slow for a page to wait on."""

    __tablename__ = "expectations_files"

    repository: Mapped[str] = mapped_column(primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)
    pool: Mapped[str] = mapped_column(primary_key=True)
    private: Mapped[bool]  # Only private jobs use it.
    commit: Mapped[str]
    entries: Mapped[list[dict[str, Any]]]  # `expectations.Entry`s.


class Measurement(Base):
    __tablename__ = "measurements"

    attempt_id: Mapped[int] = owned_by("attempts.id")
    kind: Mapped[str] = mapped_column(primary_key=True)  # benchmark or coverage
    problem: Mapped[str | None]  # Why the report could not be read.
    data: Mapped[dict[str, Any]]  # The suite's `Timings`, or a `ChangedCoverage`.
