"""Storing work for `events` to do."""

import json
import uuid
from datetime import datetime

from sqlalchemy import insert, update
from sqlalchemy.exc import IntegrityError

from kernelgate_service import clock
from kernelgate_service.context import Service
from kernelgate_service.database.signals import announce
from kernelgate_service.github.tables import Delivery

TOPIC = "github-inbox"
# Events of kernelgate's own making. The route never stores a delivery under these names.
SYNC, RECONCILE, MISSED_PUSH = "kernelgate.sync", "kernelgate.reconcile", "kernelgate.push"


def store(
    service: Service, guid: str, event: str, body: bytes, due_at: datetime | None = None
) -> bool:
    """False if this delivery was stored before."""
    now = clock.now()
    row = {"guid": guid, "event": event, "body": body, "received_at": now, "due_at": due_at or now}
    try:
        with service.database.write() as session:
            session.connection().execute(insert(Delivery), row)
            announce(session, TOPIC)
    except IntegrityError:
        return False
    return True


def add(
    service: Service, event: str, repository: str, due_at: datetime | None = None, **payload: object
) -> None:
    body = json.dumps({"repository": {"full_name": repository}, **payload}).encode()
    with service.database.write() as session:  # An outage must not pile up copies of one retry.
        waiting = Delivery.due_at.is_not(None), Delivery.event == event, Delivery.body == body
        session.execute(
            update(Delivery).where(*waiting).values(due_at=None, body=None, outcome="replaced")
        )
    store(service, str(uuid.uuid4()), event, body, due_at)
