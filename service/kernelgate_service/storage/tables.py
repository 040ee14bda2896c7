"""The files that attempts hand in. Their bytes are in the blob store, by checksum."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.database.base import Base


class StoredFile(Base):
    __tablename__ = "files"
    __table_args__ = (UniqueConstraint("attempt_id", "kind", "path"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    attempt_id: Mapped[int] = mapped_column(ForeignKey("attempts.id", ondelete="CASCADE"))
    kind: Mapped[str]  # The protocol's `FileKind`.
    path: Mapped[str]
    sha256: Mapped[str] = mapped_column(index=True)
    size: Mapped[int]
    executable: Mapped[bool] = mapped_column(default=False)
    link: Mapped[str | None]
