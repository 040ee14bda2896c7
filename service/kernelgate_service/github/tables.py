"""What came from GitHub, what is known of each pull request, and what must go back."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class Delivery(Base):
    """The inbox. Reconciliation and retries add rows of their own."""

    __tablename__ = "github_inbox"

    id: Mapped[int] = mapped_column(primary_key=True)
    guid: Mapped[str] = mapped_column(unique=True)
    event: Mapped[str]
    body: Mapped[bytes | None]  # JSON. Dropped once handled.
    received_at: Mapped[datetime] = mapped_column(index=True)
    due_at: Mapped[datetime | None] = mapped_column(index=True)  # None once finished with.
    failures: Mapped[int] = mapped_column(default=0)
    outcome: Mapped[str] = mapped_column(default="")


class OutboxEntry(Base):
    """The wanted state of one thing on GitHub: a check, a comment, a label, an issue."""

    __tablename__ = "github_outbox"
    __table_args__ = (UniqueConstraint("repository", "key"), Index(None, "repository", "sha"))

    id: Mapped[int] = mapped_column(primary_key=True)
    repository: Mapped[str]
    key: Mapped[str]
    kind: Mapped[str]
    sha: Mapped[str | None]  # A check's commit.
    wanted: Mapped[dict[str, Any]]
    version: Mapped[int] = mapped_column(default=0)
    urgency: Mapped[int]
    changed_at: Mapped[datetime]
    due_at: Mapped[datetime | None] = mapped_column(index=True)  # None once sent, or given up on.
    failures: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]

    marker: Mapped[str | None]  # Stored before a create is tried, so that it can be looked up.
    remote_id: Mapped[int | None]
    concluded: Mapped[bool] = mapped_column(default=False)  # Its check run may have a conclusion.


class PullRequest(Base):
    """Only the inbox's chore writes these rows."""

    __tablename__ = "pull_requests"

    repository: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[str] = mapped_column(index=True)  # open, closed or merged
    title: Mapped[str]
    body: Mapped[str]
    author: Mapped[str]
    draft: Mapped[bool]
    base: Mapped[str]
    head_branch: Mapped[str]
    merge_commit: Mapped[str | None] = mapped_column(index=True)
    created_at: Mapped[datetime | None]  # These two are by GitHub's clock.
    updated_at: Mapped[datetime | None]
    reconciled_for: Mapped[datetime | None]  # The `updated_at` when its comments were last read.

    claimed_head: Mapped[str]  # What the latest payload says. Git has the last word.
    head: Mapped[str | None] = mapped_column(index=True)
    heads: Mapped[list[dict[str, Any]]]  # Oldest first: {"sha", "since": a Unix time}.
    ok_to_test: Mapped[str | None]  # The commit that a maintainer let run.
    # By label, or by "/skip-ci NAME": {"by": a login or null, "head": the commit at the time}.
    skip_requests: Mapped[dict[str, Any]]
    reviews: Mapped[dict[str, Any]]  # By id: {"by", "state", "commit"}.
    standings: Mapped[dict[str, Any]]  # GitHub's answers on who has access; see `Standings`.

    run_id: Mapped[int | None]
    inputs: Mapped[dict[str, Any]]  # What that run was started for. Clear `head` for a new one.
    notes: Mapped[list[str]]  # Markdown, for the summary.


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
