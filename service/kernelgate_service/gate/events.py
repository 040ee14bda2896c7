"""Working through a lane of the inbox: which deliveries matter, and what a failure means."""

import json
import logging
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError
from sqlalchemy import bindparam, func, select, update
from sqlalchemy.exc import OperationalError

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.database.signals import announce
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.gate import delays
from kernelgate_service.gate.errors import AwaitsRun, HeadNotFetched, Ignored
from kernelgate_service.gate.fetching import fetch_ahead
from kernelgate_service.gate.handlers import WAITING, Continued, Handler
from kernelgate_service.github import inbox, payloads
from kernelgate_service.github.errors import GitHubRejected, Unavailable
from kernelgate_service.github.sending import backoff
from kernelgate_service.github.tables import Delivery
from kernelgate_service.repositories import facts, sources

_log = logging.getLogger(__name__)
_BATCH = 100
_AWAIT_RUN = timedelta(seconds=5)
_RETRY_FOR = timedelta(days=1)
_FEW_TRIES = 6
_GIT_BACKOFF_SECONDS = 120
_DUE_LANES = (
    select(Delivery.lane, func.max(Delivery.due_at), func.count())
    .where(Delivery.due_at <= bindparam("now"))
    .group_by(Delivery.lane)
    .order_by(func.min(Delivery.id))
)

_PULL_ACTIONS = "opened reopened synchronize edited labeled unlabeled closed"
# By event: the actions that matter, where not all do, and what deals with them.
_FROM_GITHUB: dict[str, tuple[str | None, Callable[[Handler], None]]] = {
    "pull_request": (f"{_PULL_ACTIONS} converted_to_draft ready_for_review", Handler.pull_request),
    "pull_request_review": ("submitted dismissed", Handler.pull_request),
    "issue_comment": ("created", Handler.comment),
    "check_run": ("rerequested requested_action", Handler.button),
    "check_suite": ("rerequested", Handler.button),
    "merge_group": ("checks_requested destroyed", Handler.merge_group),
    "push": (None, Handler.push),
    "repository": (None, lambda _: None),  # Only its facts are taken.
}
EVENTS = tuple(_FROM_GITHUB)
_HANDLERS = {event: handle for event, (_, handle) in _FROM_GITHUB.items()} | {
    inbox.SYNC: Handler.resync,
    inbox.FETCHED: Handler.resync,
    inbox.FETCH: Handler.fetch,
    inbox.MERGE: Handler.merge,
    inbox.HEARD: Handler.heard,
    inbox.MERGED: Handler.merged,
    inbox.MISSED_PUSH: Handler.push,
    inbox.RECONCILE: Handler.reconciled,
}


def is_wanted(event: str, payload: Mapping[str, Any]) -> bool:
    actions = _FROM_GITHUB[event][0] if event in EVENTS else ""
    return actions is None or payload.get("action") in actions.split()


def due_lanes(database: Database, topic: str) -> dict[str, object]:
    lanes = database.execute(_DUE_LANES, {"now": clock.now()})
    return {lane: mark for lane, *mark in lanes if inbox.topic_of(lane) == topic}


def handle_lane(service: Service, lane: str) -> bool:
    """Whether any was due. Those that need git are taken together, so that one fetch serves all."""
    together = lane.startswith(inbox.GIT_LANE)
    due = select(Delivery).where(Delivery.due_at <= clock.now(), Delivery.lane == lane)
    with service.database.read() as session:
        batch = session.scalars(due.order_by(Delivery.id).limit(_BATCH if together else 1)).all()
    with sources.fetching_once():
        if len(batch) > 1:
            fetch_ahead(service, lane.removeprefix(inbox.GIT_LANE), batch)
        for delivery in sorted(batch, key=lambda each: each.event != inbox.FETCH):
            _note(service, delivery, _attempt(service, delivery))
    return bool(batch)


def _note(service: Service, delivery: Delivery, values: dict[str, object]) -> None:
    event, subject = str(values.get("event", delivery.event)), values.get("subject")
    lane = inbox.lane_of(event, str(subject or delivery.subject))
    its = update(table_of(Delivery)).filter_by(id=delivery.id)
    shown = delays.may_be_shown(delivery) and values.get("due_at", delivery.due_at) is None
    if lane == delivery.lane and not shown:
        service.database.execute(its, values)
        return
    with service.database.write() as session:
        if shown:
            delays.report_again(service, session, delivery.subject)
        session.execute(its.values(**values, lane=lane))
        announce(session, inbox.topic_of(lane))


def _attempt(service: Service, delivery: Delivery) -> dict[str, object]:
    """What to store about the delivery."""
    tries = delivery.failures
    if not delivery.subject and (subject := inbox.subject_of(delivery.body or b"")):
        return {"subject": subject}  # An older version stored it.
    try:
        _handle(service, delivery)
    except Continued as step:
        return {"event": step.event, "body": step.body, "due_at": clock.now()}
    except AwaitsRun:
        late = clock.now() - delivery.received_at > _RETRY_FOR
        return {"due_at": None if late else clock.now() + _AWAIT_RUN, "outcome": WAITING}
    except (Ignored, GitHubRejected) as why:
        return {"due_at": None, "body": None, "outcome": f"ignored: {why}"}
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        return _failed(delivery, f"unreadable: {place}: {first['msg']}", None)
    except Unavailable as error:
        return _failed(delivery, error, error.until or backoff(tries))
    except GitError as error:
        return _failed(delivery, error, backoff(tries, _GIT_BACKOFF_SECONDS))
    except HeadNotFetched as error:
        return _failed(delivery, error, backoff(tries) if tries < _FEW_TRIES else None)
    except OperationalError:
        raise  # The database's fault, and the background task waits for it.
    except Exception as error:
        _log.exception("delivery %s (%s) failed", delivery.guid, delivery.event)
        return _failed(delivery, repr(error), backoff(tries) if tries < _FEW_TRIES else None)
    return {"due_at": None, "body": None, "outcome": "handled"}


def _failed(delivery: Delivery, why: object, again: datetime | None) -> dict[str, object]:
    if clock.now() - delivery.received_at > _RETRY_FOR:
        again = None
    if again is None or not delivery.failures:
        _log.warning("delivery %s (%s): %s", delivery.guid, delivery.event, why)
    anew = delivery.event in (inbox.FETCHED, inbox.MERGE)  # The mirror may lack something.
    event = inbox.SYNC if anew else delivery.event
    outcome = f"failed: {why}"[:1000]
    return {"event": event, "due_at": again, "failures": delivery.failures + 1, "outcome": outcome}


def _handle(service: Service, delivery: Delivery) -> None:
    payload = json.loads(delivery.body or b"{}")
    envelope = payloads.Envelope.model_validate(payload)
    name = envelope.repository.full_name
    repository = service.settings.repository(name)
    if repository is None:
        if envelope.action in ("renamed", "transferred"):
            _log.warning("a repository was %s to %s; update kernelgate.toml", envelope.action, name)
        raise Ignored(f"{name[:200]} is not among the configuration's repositories")
    if delivery.event in EVENTS and not delivery.outcome:
        facts.take_delivery(service, repository.name, envelope)
    if delivery.event in _HANDLERS:
        _HANDLERS[delivery.event](Handler(service, repository, delivery))
