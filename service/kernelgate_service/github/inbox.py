"""Storing work for `events` to do."""

import json
import threading
import uuid
from collections import deque
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from kernelgate_service import clock
from kernelgate_service.context import Service
from kernelgate_service.database.signals import announce
from kernelgate_service.github.tables import Delivery

TOPIC = "github-inbox"
# Events of kernelgate's own making. The route never stores a delivery under these names.
SYNC, RECONCILE, MISSED_PUSH = "kernelgate.sync", "kernelgate.reconcile", "kernelgate.push"


# Fifty deliveries a second is a burst. GitHub never repeats one that was answered too slowly, so
# handling, which competes for the database's writer, gives way to a burst for a while.
_BURST, _BURST_WINDOW = 10, timedelta(seconds=0.2)
_GIVE_WAY_FOR = timedelta(seconds=30)


@dataclass
class _Arrival:
    row: dict[str, Any]
    is_new: bool | None = None  # None until it is committed.


class _Arrivals:
    """Those that wait for the writer are committed together, so a slow write delays each once."""

    def __init__(self, service: Service) -> None:
        self._database = service.database
        self._waiting: deque[_Arrival] = deque()
        self._turn = threading.Lock()

    def commit(self, own: _Arrival) -> bool:
        self._waiting.append(own)
        with self._turn:
            if own.is_new is None:  # Also where the batch that held it failed.
                others = [self._waiting.popleft() for _ in range(len(self._waiting))]
                self._commit([own, *(each for each in others if each is not own)])
        return bool(own.is_new)

    def _commit(self, batch: list[_Arrival]) -> None:
        insert = sqlite.insert if self._database.is_sqlite else postgresql.insert
        unless_repeated = insert(Delivery).on_conflict_do_nothing().returning(Delivery.guid)
        batch.sort(key=lambda each: each.row["received_at"])
        with self._database.write() as session:
            new = set(session.connection().scalars(unless_repeated, [each.row for each in batch]))
            announce(session, TOPIC)
        for each in batch:
            each.is_new = each.row["guid"] in new


def store(
    service: Service, guid: str, event: str, body: bytes, due_at: datetime | None = None
) -> bool:
    """Returns once it is committed: False if this delivery was stored before."""
    now = clock.now()
    row = {"guid": guid, "event": event, "body": body, "received_at": now, "due_at": due_at or now}
    return service.shared(_Arrivals).commit(_Arrival(row))


def gives_way(session: Session, delivery: Delivery) -> bool:
    now = clock.now()
    lately = select(func.count()).where(Delivery.received_at.between(now - _BURST_WINDOW, now))
    return now - delivery.received_at < _GIVE_WAY_FOR and (session.scalar(lately) or 0) >= _BURST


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
