"""Emptying the outbox: in what order, and what a failure means."""

import logging
from collections import deque
from datetime import datetime, timedelta

from sqlalchemy import bindparam, select, update
from sqlalchemy.exc import OperationalError

from kernelgate_service.core import clock
from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.database.engine import Database
from kernelgate_service.github.client import Client, GitHub
from kernelgate_service.github.errors import GitHubRejected, Unavailable
from kernelgate_service.github.outbox import PENDING, Urgency
from kernelgate_service.github.tables import OutboxEntry
from kernelgate_service.github.writes import Write

_log = logging.getLogger(__name__)
_BATCH = 50
_FAILURES_IN_A_ROW = 3  # Then GitHub is taken to be down, until the background task's next turn.
_MAX_BACKOFF_SECONDS = 20
_LATELY = timedelta(minutes=10)
_REFUSAL_WAIT = timedelta(minutes=5)
_REFUSAL_TRIES = 12
GIVE_UP_AFTER = timedelta(days=3)
# An entry that changed while it was being sent stays due.
_UNCHANGED = update(table_of(OutboxEntry)).filter_by(
    id=bindparam("entry_id"), version=bindparam("as_of")
)


def backoff(failures: int, cap_seconds: float = _MAX_BACKOFF_SECONDS) -> datetime:
    return clock.now() + timedelta(seconds=min(2 ** min(failures, 20), cap_seconds))


class Sender:
    def __init__(self, database: Database, github: GitHub, names: list[str]) -> None:
        self._database, self._github = database, github
        self._names = names  # Of the repositories.
        self._urgent_writes: deque[datetime] = deque()  # When those never held back were sent.

    def send_due(self) -> bool:
        scarce = {
            name: most for name in self._names if (most := self._affords(name)) < Urgency.PROGRESS
        }
        held_back = (
            (OutboxEntry.repository == name) & (OutboxEntry.urgency > most)
            for name, most in scarce.items()
        )
        due = (
            select(OutboxEntry)
            .where(OutboxEntry.due_at <= clock.now(), *(~each for each in held_back))
            # By failures first, so that an entry which GitHub chokes on cannot hold up the rest.
            .order_by(OutboxEntry.failures, OutboxEntry.urgency, OutboxEntry.changed_at)
            .limit(_BATCH)
        )
        with self._database.read() as session:
            entries = list(session.scalars(due))
        if len(entries) < _BATCH and not any(e.failures or e.repository in scarce for e in entries):
            entries.sort(key=_summary_last)
        failures = 0
        for entry in entries:
            failures = 0 if self._send(entry) else failures + 1
            if failures == _FAILURES_IN_A_ROW:
                return False
        return bool(entries)

    def _affords(self, repository: str) -> Urgency:
        now, urgent = clock.now(), self._urgent_writes
        while urgent and urgent[0] < now - _LATELY:
            urgent.popleft()
        an_hour = len(urgent) * (timedelta(hours=1) / _LATELY)
        return Client(self._github, repository).budget.affords(now.timestamp(), an_hour)

    def _send(self, entry: OutboxEntry) -> bool:
        """False if GitHub could not be reached."""
        client = Client(self._github, entry.repository)
        try:
            Write(self._database, client, entry).wait_for_room()
            with self._database.read() as session:
                entry = session.get_one(OutboxEntry, entry.id)  # As it is by now.
            Write(self._database, client, entry).send()
            if entry.urgency < Urgency.ROUTINE:
                self._urgent_writes.append(clock.now())
        except Unavailable as error:
            if error.until:  # Not this entry's fault, and others may be of another installation.
                self._record(entry, error.until)
                return True
            self._record(entry, backoff(entry.failures), error)
            return False
        except GitHubRejected as error:
            # A missing permission may yet be granted.
            mendable = entry.kind == "check" and error.status in (403, 404)
            again = mendable and entry.failures < _REFUSAL_TRIES
            self._record(entry, clock.now() + _REFUSAL_WAIT if again else None, error)
        except OperationalError:
            raise  # The database's fault, and the background task waits for it.
        except Exception as error:
            _log.exception("could not send %s", entry.key)
            self._record(entry, clock.now() + _REFUSAL_WAIT, error)
        else:
            self._record(entry, None)
        return True

    def _record(
        self, entry: OutboxEntry, due_at: datetime | None, error: Exception | None = None
    ) -> None:
        if error and not entry.failures:
            _log.warning("%s %s: %s", entry.repository, entry.key, error)
        if due_at and clock.now() - entry.changed_at > GIVE_UP_AFTER:
            due_at = None
        values: dict[str, object] = {"due_at": due_at}
        if error:
            values |= {"failures": entry.failures + 1, "error": str(error)}
        elif due_at is None:
            values |= {"failures": 0, "error": None}
        self._database.execute(_UNCHANGED, {"entry_id": entry.id, "as_of": entry.version, **values})


def _summary_last(entry: OutboxEntry) -> tuple[int, datetime]:
    """With requests to spare, a conclusion appears only after what explains it."""
    if entry.urgency != Urgency.SUMMARY:
        return 1, entry.changed_at
    return (0 if entry.wanted["state"] in PENDING else 2), entry.changed_at
