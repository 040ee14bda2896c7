"""Storing work for `events` to do."""

import json
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import update
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.database.base import insert_unless_there
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.database.signals import announce
from kernelgate_service.github.tables import Delivery

TOPIC = "github-inbox"
# Events of kernelgate's own making. The route never stores a delivery under these names.
SYNC, RECONCILE, MISSED_PUSH = "kernelgate.sync", "kernelgate.reconcile", "kernelgate.push"


class Arrival(NamedTuple):
    guid: str
    event: str
    body: bytes
    received_at: datetime
    due_at: datetime | None = None


def store(session: Session, arrivals: Sequence[Arrival]) -> None:
    """Passes over a delivery that was stored before."""
    rows = [each._asdict() | {"due_at": each.due_at or each.received_at} for each in arrivals]
    session.connection().execute(insert_unless_there(session, Delivery), rows)
    announce(session, TOPIC)


def add(
    database: Database,
    event: str,
    repository: str,
    due_at: datetime | None = None,
    **payload: object,
) -> None:
    body = json.dumps({"repository": {"full_name": repository}, **payload}).encode()
    with database.write() as session:  # An outage must not pile up copies of one retry.
        waiting = Delivery.due_at.is_not(None), Delivery.event == event, Delivery.body == body
        session.execute(
            update(Delivery).where(*waiting).values(due_at=None, body=None, outcome="replaced")
        )
        store(session, [Arrival(str(uuid.uuid4()), event, body, clock.now(), due_at)])
