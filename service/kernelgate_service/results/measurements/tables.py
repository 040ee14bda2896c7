"""What attempts measured."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class Measurement(Base):
    __tablename__ = "measurements"

    attempt_id: Mapped[int] = mapped_column(
        ForeignKey("attempts.id", ondelete="CASCADE"), primary_key=True
    )
    kind: Mapped[str] = mapped_column(primary_key=True)  # benchmark or coverage
    problem: Mapped[str | None]  # Why the report could not be read.
    data: Mapped[dict[str, Any]]  # The suite's `Timings`, or a `ChangedCoverage`.
