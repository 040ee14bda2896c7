"""Saying what GitHub should show. Call these in the write session that makes it true.

There is one row for each thing, so a state that was never sent is replaced by the next.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from kernelgate_service.core import clock
from kernelgate_service.core.database.signals import announce
from kernelgate_service.github import markup
from kernelgate_service.github.tables import OutboxEntry

TOPIC = "github-outbox"
PENDING = ("queued", "in_progress")
_GATHER = timedelta(seconds=30)
_OURS = OutboxEntry.repository == bindparam("repository")
_ON_COMMITS = select(OutboxEntry.sha, OutboxEntry.wanted).where(
    _OURS, OutboxEntry.sha.in_(bindparam("shas"))
)
_LOCK = select(OutboxEntry).where(_OURS, OutboxEntry.key.in_(bindparam("keys"))).with_for_update()


class Urgency(IntEnum):
    """The order of sending when requests are scarce."""

    SUMMARY = 0
    RESULT = 1
    COURTESY = 2  # Reactions and labels.
    ROUTINE = 3  # A job's pass, which the summary tells of too.
    PROGRESS = 4


@dataclass(frozen=True)
class Check:
    name: str
    state: str  # One of `PENDING`, or a check run's conclusion.
    title: str  # Plain text. It is all that a commit status shows.
    text: str = ""  # Markdown.
    url: str = ""
    is_summary: bool = False


def comment(
    session: Session,
    repository: str,
    number: int,
    key: str,
    body: str,
    *,
    once: bool = False,
    urgency: Urgency = Urgency.RESULT,
) -> None:
    """The same `key` edits the comment in place or, with `once`, leaves it as it was first."""
    wanted = {"number": number, "body": _bounded(body)}
    _put(session, repository, "comment", f"{number}:{key}", wanted, urgency, once=once)


def issue(
    session: Session,
    repository: str,
    key: str,
    title: str,
    body: str,
    *,
    closed: bool = False,
    labels: Sequence[str] = (),
) -> None:
    """Opens the issue that `key` stands for, or edits, closes or reopens it."""
    wanted = {
        "title": markup.line(title, 256),
        "body": _bounded(body),
        "state": "closed" if closed else "open",
        "labels": list(labels),
    }
    _put(session, repository, "issue", key, wanted, Urgency.RESULT)


def issue_number(session: Session, repository: str, key: str) -> int | None:
    """None until GitHub has it."""
    same = OutboxEntry.repository == repository, OutboxEntry.key == f"issue:{key}"
    return session.scalar(select(OutboxEntry.remote_id).where(*same))


def react(session: Session, repository: str, comment_id: int, reaction: str) -> None:
    wanted = {"comment": comment_id, "content": reaction}
    _put(session, repository, "reaction", f"{comment_id}:{reaction}", wanted, Urgency.COURTESY)


def add_label(session: Session, repository: str, number: int, name: str) -> None:
    """Once only, so that a label which someone removes stays removed."""
    wanted = {"number": number, "name": name}
    _put(session, repository, "label", f"{number}:{name}", wanted, Urgency.COURTESY)


def remove_label(session: Session, repository: str, number: int, name: str, occasion: str) -> None:
    wanted = {"number": number, "name": name}
    _put(session, repository, "unlabel", f"{number}:{name}:{occasion}", wanted, Urgency.COURTESY)


def checks_on(
    session: Session, repository: str, shas: Collection[str]
) -> dict[str, dict[str, Check]]:
    """By commit, then by name."""
    found: dict[str, dict[str, Check]] = {sha: {} for sha in shas}
    for sha, wanted in session.execute(_ON_COMMITS, {"repository": repository, "shas": [*shas]}):
        found[str(sha)][wanted["name"]] = Check(**wanted)
    return found


def checks(session: Session, repository: str, wanted: Iterable[tuple[str, Check]]) -> None:
    """Each with its commit."""
    by_key = {f"check:{sha}:{check.name}": (sha, check) for sha, check in wanted}
    asked = {"repository": repository, "keys": [*by_key]}
    existing = {entry.key: entry for entry in session.scalars(_LOCK, asked)}
    for key, (sha, check) in by_key.items():
        entry = existing.get(key) or OutboxEntry(
            repository=repository, key=key, kind="check", sha=sha
        )
        _want(session, entry, dict(vars(check)), _urgency(check, entry))


def _urgency(check: Check, entry: OutboxEntry) -> Urgency:
    was_pending = bool(entry.wanted) and entry.wanted["state"] in PENDING
    if check.is_summary:
        told = was_pending and (not entry.due_at or entry.urgency == Urgency.PROGRESS)
        return Urgency.PROGRESS if check.state in PENDING and told else Urgency.SUMMARY
    if check.state in PENDING:
        return Urgency.PROGRESS
    routine = check.state == "success" and not entry.concluded and (was_pending or not entry.wanted)
    return Urgency.ROUTINE if routine else Urgency.RESULT


def _put(
    session: Session,
    repository: str,
    kind: str,
    key: str,
    wanted: dict[str, Any],
    urgency: Urgency,
    *,
    once: bool = False,
) -> None:
    key = f"{kind}:{key}"
    entry = session.scalar(_LOCK, {"repository": repository, "keys": [key]})
    if not (entry and once):
        entry = entry or OutboxEntry(repository=repository, key=key, kind=kind)
        _want(session, entry, wanted, urgency)


def _want(session: Session, entry: OutboxEntry, wanted: dict[str, Any], urgency: Urgency) -> None:
    if entry.wanted == wanted:
        return
    now = clock.now()
    # Every step of every job changes the summary and the comment, so those edits are gathered.
    tally = entry.kind == "comment" or wanted.get("is_summary")
    if not (entry.due_at and entry.failures):  # One that is waiting out a failure goes on waiting.
        gathered = tally and urgency == entry.urgency == Urgency.PROGRESS
        entry.due_at, entry.failures = (entry.due_at or now + _GATHER) if gathered else now, 0
    entry.wanted, entry.urgency, entry.version = wanted, urgency, (entry.version or 0) + 1
    entry.changed_at = now
    session.add(entry)
    announce(session, TOPIC)


def _bounded(body: str) -> str:
    return markup.document(body.encode(errors="replace").decode().split("\n\n"))
