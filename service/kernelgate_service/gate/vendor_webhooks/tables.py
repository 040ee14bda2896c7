"""What each webhook knows, and what it has yet to be sent."""

import hashlib
from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base
from kernelgate_service.core.settings import WebhookSettings

TOPIC = "vendor-webhooks"


def key_of(webhook: WebhookSettings) -> str:
    """An address may hold a credential, so it is not stored."""
    return hashlib.sha256(f"{webhook.vendor} {webhook.url}".encode()).hexdigest()[:32]


class KnownJob(Base):
    """The latest answer of one job on one branch."""

    __tablename__ = "webhook_jobs"

    webhook: Mapped[str] = mapped_column(primary_key=True)
    repository: Mapped[str] = mapped_column(primary_key=True)
    branch: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[int]
    red: Mapped[bool]


class Message(Base):
    """It is deleted once it has been delivered, or given up on."""

    __tablename__ = "webhook_messages"

    id: Mapped[int] = mapped_column(primary_key=True)
    webhook: Mapped[str]
    body: Mapped[str]
    created_at: Mapped[datetime]
    due_at: Mapped[datetime]
    tries: Mapped[int] = mapped_column(default=0)
