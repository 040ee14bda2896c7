"""The files that attempts hand in. Their bytes are in the blob store, by checksum."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base

IS_ARTIFACT = text("kind = 'artifact'")  # Spelt out, since a parameter cannot match an index.


class StoredFile(Base):
    __tablename__ = "files"
    __table_args__ = (
        UniqueConstraint("attempt_id", "kind", "path"),
        # Reports stay as long as their runs. With this, pruning reads only what it may delete.
        Index(
            "ix_files_artifacts",
            "attempt_id",
            sqlite_where=IS_ARTIFACT,
            postgresql_where=IS_ARTIFACT,
        ),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    attempt_id: Mapped[int] = mapped_column(ForeignKey("attempts.id", ondelete="CASCADE"))
    kind: Mapped[str]  # The protocol's `FileKind`.
    path: Mapped[str]
    sha256: Mapped[str] = mapped_column(index=True)
    size: Mapped[int]
    executable: Mapped[bool] = mapped_column(default=False)
    link: Mapped[str | None]
