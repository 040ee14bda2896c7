"""The audit log. Pruning never touches it."""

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
