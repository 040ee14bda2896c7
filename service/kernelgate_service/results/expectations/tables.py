"""Expectations files as last read, since `git blame` is too slow for a page to wait on."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class ExpectationsFile(Base):
    __tablename__ = "expectations_files"

    repository: Mapped[str] = mapped_column(primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)
    pool: Mapped[str] = mapped_column(primary_key=True)
    private: Mapped[bool]  # Only private jobs use it.
    commit: Mapped[str]
    entries: Mapped[list[dict[str, Any]]]  # `ages.Entry`s.
