"""What is known of a repository beyond its configuration."""

from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class Repository(Base):
    __tablename__ = "repositories"

    name: Mapped[str] = mapped_column(primary_key=True)  # As the configuration spells it.
    private: Mapped[bool] = mapped_column(default=True)
    default_branch: Mapped[str | None]
    installation_id: Mapped[int | None]
