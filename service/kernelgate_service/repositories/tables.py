"""What is known of each pull request."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class PullRequest(Base):
    """Only the gate writes these rows."""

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
