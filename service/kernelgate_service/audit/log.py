"""Recording a person's action, in the transaction that carries it out."""

from sqlalchemy.orm import Session

from kernelgate_service import clock
from kernelgate_service.audit.tables import AuditEntry


def record(session: Session, actor: str, action: str, subject: str, detail: str = "") -> None:
    entry = AuditEntry(at=clock.now(), actor=actor, action=action, subject=subject, detail=detail)
    session.add(entry)
