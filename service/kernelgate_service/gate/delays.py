"""What a summary check says while a delivery about its commit has waited too long."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError
from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.database.base import MAX_ID
from kernelgate_service.gate import fetching
from kernelgate_service.gate.rendering import SUMMARY
from kernelgate_service.github import inbox, outbox, payloads
from kernelgate_service.github.outbox import Check
from kernelgate_service.github.tables import Delivery
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.tables import Run

SHOWN_AFTER = timedelta(seconds=10)
_UNHANDLED = "kernelgate has yet to handle a webhook from"
_DOING = {inbox.FETCH: "fetching", inbox.MERGE: "merging", inbox.FETCHED: "reading"}
_DECIDING = ("pull_request", "pull_request_review")  # They can take a pass away.
_WEBHOOKS = (*_DECIDING, "issue_comment", inbox.HEARD)
# Asked in any plainer way, SQLite reads a week of finished deliveries.
_UNFINISHED = select(Delivery.id).where(Delivery.due_at > datetime(2000, 1, 1, tzinfo=UTC))
_LATE = Delivery.id.in_(_UNFINISHED.correlate(None)), Delivery.received_at < bindparam("long_ago")
_OLDEST = (
    select(Delivery.subject, Delivery.event, func.min(Delivery.received_at))
    .where(*_LATE, Delivery.event.in_(_WEBHOOKS))
    .group_by(Delivery.subject, Delivery.event)
)
_STEPS = (
    select(Delivery.subject, Delivery.event, Delivery.received_at)
    .where(*_LATE, Delivery.event.in_(_DOING), Delivery.failures == 0)
    .order_by(Delivery.id.desc())
)
_NEW_COMMITS = select(Delivery.subject, Delivery.event, Delivery.received_at, Delivery.body).where(
    *_LATE, Delivery.event.in_(("pull_request", "merge_group"))
)


@dataclass(frozen=True)
class Delay:
    since: datetime
    deciding: bool = False

    @property
    def sentence(self) -> str:
        return f"{_UNHANDLED} {self.since:%R} UTC."

    def is_on(self, summary: Check) -> bool:
        same_state = self.shown_on(summary).state == summary.state
        return same_state and summary.title.startswith(self.sentence)

    def shown_on(self, summary: Check) -> Check:
        state = "in_progress" if self.deciding and summary.state == "success" else summary.state
        return replace(summary, state=state, title=f"{self.sentence} {summary.title}")


def by_subject(session: Session) -> dict[str, Delay]:
    delays: dict[str, Delay] = {}
    for subject, event, since in session.execute(_OLDEST, _long_ago()):
        known = delays.get(subject, Delay(since))
        delays[subject] = Delay(min(since, known.since), known.deciding or event in _DECIDING)
    return delays


def show(service: Service) -> None:
    database = service.database
    with database.read() as session:
        delays = by_subject(session)
        steps = {row.subject: row for row in session.execute(_STEPS, _long_ago())}
        commits = list(_new_commits(service, session))
    for subject, (_, event, since) in steps.items():
        if key := _pull_key(service, subject):
            title = f"kernelgate has been {_DOING[event]} this pull request since {since:%R} UTC."
            fetching.say(database, *key, title)
    for repository, sha, delay in commits:
        with database.write() as session:
            if SUMMARY not in outbox.checks_on(session, repository, [sha])[sha]:
                check = Check(SUMMARY, "queued", delay.sentence, is_summary=True)
                outbox.checks(session, repository, [(sha, check)])
    for subject, delay in delays.items():
        with database.read() as session:
            run = _run_of(service, session, subject)
            shown = run and outbox.checks_on(session, run.repository, [run.sha])[run.sha]
        if run and not (shown and SUMMARY in shown and delay.is_on(shown[SUMMARY])):
            with database.write() as session:
                report_again(service, session, subject)


def may_be_shown(delivery: Delivery) -> bool:
    return delivery.event in _WEBHOOKS and clock.now() - delivery.received_at > SHOWN_AFTER


def report_again(service: Service, session: Session, subject: str) -> None:
    if run := _run_of(service, session, subject):
        lifecycle.mark_changed(session, lifecycle.lock_run(session, run.id))


def _run_of(service: Service, session: Session, subject: str) -> Run | None:
    key = _pull_key(service, subject)
    pull = session.get(PullRequest, key) if key else None
    return session.get(Run, pull.run_id) if pull and pull.run_id else None


def _new_commits(service: Service, session: Session) -> Iterator[tuple[str, str, Delay]]:
    """Those that are to get a run, which will have the next word on their check."""
    for subject, event, since, body in session.execute(_NEW_COMMITS, _long_ago()):
        listed = service.settings.repository(subject.partition("#")[0])
        with suppress(ValidationError):
            if listed and event == "merge_group":
                queued = payloads.MergeGroupEvent.model_validate_json(body or b"")
                if queued.action == "checks_requested":
                    yield listed.name, queued.merge_group.head_sha, Delay(since)
            elif listed:
                moved = payloads.PullEvent.model_validate_json(body or b"")
                if moved.action in payloads.MOVING_ACTIONS:
                    yield listed.name, moved.pull_request.head.sha, Delay(since)


def _pull_key(service: Service, subject: str) -> tuple[str, int] | None:
    name, _, number = subject.partition("#")
    listed = service.settings.repository(name)
    known = listed and number.isdecimal() and int(number) <= MAX_ID
    return (listed.name, int(number)) if listed and known else None


def _long_ago() -> dict[str, datetime]:
    return {"long_ago": clock.now() - SHOWN_AFTER}
