"""Browsers that have signed in, and people's API tokens."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class Credential(Base):
    __tablename__ = "credentials"

    secret_hash: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]  # "browser" or "api"
    login: Mapped[str | None]  # On GitHub. None is the local administrator.
    expires_at: Mapped[datetime] = mapped_column(index=True)
