"""GitHub never repeats a delivery that failed, so look now and then for what was missed."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import ValidationError
from sqlalchemy import delete, func, select, update

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.gate.branch_runs import note_deleted_branches
from kernelgate_service.gate.tables import HandledComment, Watch
from kernelgate_service.github import inbox, payloads
from kernelgate_service.github.client import Client, Json
from kernelgate_service.github.errors import GitHubRejected, Unavailable
from kernelgate_service.github.sending import GIVE_UP_AFTER
from kernelgate_service.github.tables import Delivery, OutboxEntry
from kernelgate_service.repositories import facts, sources
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run

_log = logging.getLogger(__name__)
_WATCH = "reconcile"
# Of the pull requests that were idle before kernelgate came, only this many get a run unasked.
_ADOPTED = 20
_COMMENTS_FOR = timedelta(days=3)
_KEEP_DELIVERIES = timedelta(days=7)  # GitHub lets people redeliver for three.
_ACTIVE_BRANCH = timedelta(days=30)
_KEEP_WRITES = timedelta(days=14)  # A later re-run makes a check anew, which does no harm.


class Reconciler:
    def __init__(self, service: Service) -> None:
        self._service = service
        # By this process. Deliveries are surely lost while the service is stopped.
        self._looked_at: set[str] = set()

    def reconcile_if_due(self, name: str) -> None:
        try:
            self._look_at(name)
        except Unavailable as error:
            _log.warning("%s could not be reconciled: %s", name, error)

    def _look_at(self, name: str) -> None:
        service, now = self._service, clock.now()
        with service.database.write() as session:
            watch = session.get(Watch, (name, _WATCH))
            if watch is None:  # So far, nothing can have been missed.
                since = now.replace(microsecond=0)
                session.add(Watch(repository=name, name=_WATCH, since=since, until=now))
        interval = timedelta(minutes=service.github.settings.reconcile_minutes)
        if watch and name in self._looked_at and now - watch.until < interval:
            return
        with suppress(GitHubRejected):
            facts.refresh(service, name)
        if watch:
            _reconcile(service, name, watch.since)
        self._looked_at.add(name)
        with service.database.write() as session:
            session.execute(update(Watch).filter_by(repository=name, name=_WATCH).values(until=now))


def _reconcile(service: Service, name: str, since: datetime) -> None:
    client = Client(service.github, name)
    with suppress(GitHubRejected):
        for told in list(_changed_pulls(service, client, since)):
            number, start = told["number"], max(since, clock.now() - _COMMENTS_FOR)
            reviews = _listed(client, f"pulls/{number}/reviews")
            comments = _listed(client, f"issues/{number}/comments", since=f"{start:%FT%TZ}")
            recent = [c for c in comments if str(c.get("created_at")) >= f"{start:%FT%TZ}"]
            found = {"pull_request": told, "reviews": reviews, "comments": recent}
            inbox.add(service.database, inbox.RECONCILE, name, None, **found)
    _missed_pushes(service, name)


def _changed_pulls(service: Service, client: Client, since: datetime) -> Iterator[Json]:
    with service.database.read() as session:
        columns = PullRequest.number, PullRequest.reconciled_for
        rows = session.execute(
            select(*columns).filter_by(repository=client.repository, state="open")
        )
        believed_open = {row.number: row.reconciled_for for row in rows}
    listing = client.pages("pulls", state="open", sort="updated", direction="desc")
    for index, told in enumerate(listing):
        with suppress(ValidationError):
            pull = payloads.Pull.model_validate(told)
            if pull.number in believed_open:
                if believed_open.pop(pull.number) != pull.updated_at:
                    yield told
            elif pull.number and (index < _ADOPTED or (pull.updated_at or since) >= since):
                yield told
    for number in believed_open:
        with suppress(GitHubRejected):
            if (told := client.get(f"pulls/{number}")).get("state") == "closed":
                yield {**told, "number": number}


def _listed(client: Client, path: str, **query: str) -> list[Json]:
    try:
        return list(client.pages(path, None, **query))
    except GitHubRejected:
        return []


def _missed_pushes(service: Service, name: str) -> None:
    """On branches that have had a run lately."""
    newest = (
        select(func.max(Run.id))
        .filter_by(repository=name, event=Event.PUSH)
        .where(Run.created_at > clock.now() - _ACTIVE_BRANCH)
        .group_by(Run.branch)
    )
    with service.database.read() as session:
        branches = session.execute(select(Run.branch, Run.sha).where(Run.id.in_(newest))).all()
        live = branches_of(session, name, None)
    unfetched = False
    for branch, tested in branches:
        try:
            tip = sources.fetch_branch(service, name, branch)
        except GitError:
            unfetched |= branch in live
            continue
        if tip != tested or branch not in live:
            ref = f"refs/heads/{branch}"
            inbox.add(service.database, inbox.MISSED_PUSH, name, ref=ref, after=tip)
    if unfetched:
        with suppress(GitError):
            note_deleted_branches(service, name)


def forget_old(database: Database) -> None:
    old = clock.now() - _KEEP_DELIVERIES
    long_sent = OutboxEntry.changed_at < clock.now() - _KEEP_WRITES
    with database.write() as session:
        session.execute(
            delete(Delivery).where(Delivery.received_at < old, Delivery.due_at.is_(None))
        )
        session.execute(delete(HandledComment).where(HandledComment.at < old))
        # Those held back for want of requests are never tried, and so never given up on there.
        stale = OutboxEntry.due_at < clock.now() - GIVE_UP_AFTER
        session.execute(update(OutboxEntry).where(stale).values(due_at=None))
        # Comments, labels and issues are kept, or they would be written a second time.
        session.execute(
            delete(OutboxEntry).where(long_sent, OutboxEntry.kind.in_(("check", "reaction")))
        )
