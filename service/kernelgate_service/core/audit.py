"""Recording a person's action, in the transaction that carries it out."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.tables import AuditEntry


def record(session: Session, actor: str, action: str, subject: str, detail: str = "") -> None:
    entry = AuditEntry(at=clock.now(), actor=actor, action=action, subject=subject, detail=detail)
    session.add(entry)


def recent(session: Session, limit: int, actor: str | None = None) -> list[dict[str, object]]:
    shown = [column for column in AuditEntry.__table__.columns if column.name != "id"]
    entries = select(*shown).order_by(AuditEntry.id.desc()).limit(limit)
    if actor:
        entries = entries.where(AuditEntry.actor == actor)
    return [row._asdict() for row in session.execute(entries)]
