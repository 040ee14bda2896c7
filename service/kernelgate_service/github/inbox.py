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
HEARD, MERGED = "kernelgate.heard", "kernelgate.merged"
# A SYNC that needs git becomes a FETCH in its repository's lane, and comes back as FETCHED.
FETCH, FETCHED = "kernelgate.fetch", "kernelgate.fetched"
MERGE = "kernelgate.merge"  # Likewise, in a lane that waits for no git host.

GIT_TOPIC = "github-fetch"
GIT_LANE = "git "  # Starts the lane of what waits for a repository's git host.
_NEED_GIT = ("push", "merge_group", MISSED_PUSH, MERGED, FETCH)


class Arrival(NamedTuple):
    guid: str
    event: str
    body: bytes
    subject: str
    received_at: datetime
    due_at: datetime | None = None


def subject_of(body: bytes) -> str:
    try:
        payload = json.loads(body)
        name = payload["repository"]["full_name"].lower()[:200]
        number = (payload.get("pull_request") or payload.get("issue") or {}).get("number")
        number = number or payload.get("number")
        return f"{name}#{int(number)}" if number else str(name)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return ""  # Whoever handles it says what is wrong.


def lane_of(event: str, subject: str) -> str:
    """A pull request has its own, so that its labels and commands wait for nothing else."""
    repository = subject.partition("#")[0]
    if event == MERGE:
        return f"{GIT_LANE}{repository} merges"
    return GIT_LANE + repository if event in _NEED_GIT else subject


def topic_of(lane: str) -> str:
    return GIT_TOPIC if lane.startswith(GIT_LANE) else TOPIC


def store(session: Session, arrivals: Sequence[Arrival]) -> None:
    """Passes over a delivery that was stored before."""
    rows = []
    for each in arrivals:
        place = {"subject": each.subject, "lane": lane_of(each.event, each.subject)}
        rows.append(each._asdict() | place | {"due_at": each.due_at or each.received_at})
        announce(session, topic_of(place["lane"]))
    session.connection().execute(insert_unless_there(session, Delivery), rows)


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
        store(
            session,
            [Arrival(str(uuid.uuid4()), event, body, subject_of(body), clock.now(), due_at)],
        )
