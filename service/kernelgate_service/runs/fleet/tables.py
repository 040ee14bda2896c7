"""Pools, the tokens that open them, and the workers seen using those."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from kernelgate_service.core.database.base import Base


class Pool(Base):
    __tablename__ = "pools"

    name: Mapped[str] = mapped_column(primary_key=True)
    # Kept in the clear, to hand to workers and to restore the user in a wiped Redis. It opens
    # nothing but this pool's notifications.
    broker_password: Mapped[str]
    created_at: Mapped[datetime]


class Token(Base):
    __tablename__ = "tokens"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    secret_hash: Mapped[str] = mapped_column(unique=True)
    pools: Mapped[list[str]]
    local: Mapped[bool] = mapped_column(default=False)  # Made by `kernelgate up` for its workers.
    created_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]


class Worker(Base):
    __tablename__ = "workers"
    __table_args__ = (UniqueConstraint("token_id", "name"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id", ondelete="CASCADE"))
    name: Mapped[str]
    pools: Mapped[list[str]]
    devices: Mapped[list[dict[str, Any]]]  # The protocol's `Device`s.
    # Cards that failed a baseline run though their probe passes: id -> {"why", "until"}.
    taken_out: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # The protocol's `Offer`, with "cards": each slot's model, by id, even once it has left.
    offer: Mapped[dict[str, Any] | None]
    lent: Mapped[dict[str, Any] | None]  # Slots that serve another's attempt: id -> attempt id.
    versions: Mapped[dict[str, str]]
    sandboxed: Mapped[bool]
    draining: Mapped[bool] = mapped_column(default=False)
    seen_at: Mapped[datetime]
    live_until: Mapped[datetime] = mapped_column(index=True)
