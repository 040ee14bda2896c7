"""The inbox and the outbox: what came from GitHub, and what must go back."""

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
    # Those of one lane are handled in order. See `inbox.lane_of`.
    lane: Mapped[str] = mapped_column(server_default="")
    subject: Mapped[str] = mapped_column(server_default="")  # "owner/name", or "owner/name#N".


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
