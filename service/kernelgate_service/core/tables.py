"""The audit log, which pruning never touches, and the repositories that are served."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class AuditEntry(Base):
    __tablename__ = "audit_log"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    detail: Mapped[str]


class Repository(Base):
    """What is known of it beyond its configuration."""

    __tablename__ = "repositories"

    name: Mapped[str] = mapped_column(primary_key=True)  # As the configuration spells it.
    private: Mapped[bool] = mapped_column(default=True)
    default_branch: Mapped[str | None]
    installation_id: Mapped[int | None]
    deleted_branches: Mapped[list[str] | None]  # Of those that have had runs.
