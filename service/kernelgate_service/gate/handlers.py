"""What each kind of delivery leads to."""

import json
import logging
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeVar

from pydantic import TypeAdapter
from sqlalchemy import select, update

from kernelgate_service.context import Service
from kernelgate_service.core import audit as audit
from kernelgate_service.core import clock
from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.core.settings import RepositorySettings
from kernelgate_service.gate import (
    branch_runs,
    comments,
    fetching,
    merge_queue,
    merging,
    pull_facts,
    pull_runs,
)
from kernelgate_service.gate.commands.parsing import Typed
from kernelgate_service.gate.errors import (
    AwaitsRun,
    HeadNotFetched,
    Ignored,
    NeedsFetch,
    NeedsMerge,
)
from kernelgate_service.gate.permissions import WRITE, Permissions
from kernelgate_service.gate.rendering import JOB_PREFIX, SUMMARY
from kernelgate_service.github import inbox, payloads
from kernelgate_service.github.client import Client, Json
from kernelgate_service.github.errors import Unavailable
from kernelgate_service.github.sending import backoff
from kernelgate_service.github.tables import Delivery
from kernelgate_service.repositories import sources
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle, rules
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run

_log = logging.getLogger(__name__)
Payload = TypeVar("Payload", bound=payloads.Envelope)
WAITING = "waiting for its run"
_HEARD = TypeAdapter(comments.Heard)
_SAME_SECOND = timedelta(seconds=2)


class Continued(Exception):
    """The delivery goes on as another event, in that event's lane."""

    def __init__(self, event: str, payload: dict[str, object]) -> None:
        self.event, self.body = event, json.dumps(payload).encode()


@dataclass(frozen=True)
class Handler:
    service: Service
    repository: RepositorySettings
    delivery: Delivery

    def pull_request(self) -> None:
        event = self._read(payloads.PullEvent)
        number = self._record(event)
        self._sync(number, event.sender.login, fetch=event.action in payloads.MOVING_ACTIONS)

    def comment(self) -> None:
        event = self._read(payloads.CommentEvent)
        comment, number = event.comment, event.issue.number
        if not comment.user.login:
            comment.user = event.sender
        if not comments.commands_of(comment):
            raise Ignored("the comment has no command")
        with self.service.database.read() as session:
            known = session.get(PullRequest, (self.repository.name, number))
        if known is None:  # It overtook `opened`, or that was lost.
            told = Client(self.service.github, self.repository.name).get(f"pulls/{number}")
            self._record(payloads.PullEvent.model_validate({"pull_request": told}))
        if (known is None or known.run_id is None) and not self._fetches():
            self._sync(number)
        self._obey(number, self._heard(number, comment, late=self.delivery.failures > 0))

    def button(self) -> None:
        event = self._read(payloads.CheckEvent)
        check = event.check_run or event.check_suite
        if check is None or (check.name and not check.name.startswith(SUMMARY)):
            raise Ignored("not one of kernelgate's checks")
        job = check.name.removeprefix(JOB_PREFIX) if check.name and check.name != SUMMARY else None
        same = {"repository": self.repository.name, "head": check.head_sha, "state": "open"}
        with self.service.database.read() as session:
            numbers = session.scalars(select(PullRequest.number).filter_by(**same)).all()
        typed = Typed("re-run", job or ("all-failed" if check.name else "all"))
        for number in numbers:
            key, at = f"{self.delivery.guid}:{number}", self.delivery.received_at
            heard = comments.Heard([typed], event.sender.login, key, at)
            self._pass_on(number, heard)
        if not numbers:
            self._rerun_branch(check, job, event.sender.login)

    def push(self) -> None:
        branch_runs.pushed(self.service, self.repository.name, self._read(payloads.PushEvent))

    def merge_group(self) -> None:
        merge_queue.queued(self.service, self.repository.name, self._read(payloads.MergeGroupEvent))

    def heard(self) -> None:
        payload = self._payload()
        heard = _HEARD.validate_python(payload["heard"])
        self._obey(payload["number"], replace(heard, late=heard.late or self.delivery.failures > 0))

    def resync(self) -> None:
        event, fetched = self._read(payloads.Resync), self.delivery.event == inbox.FETCHED
        try:
            pull_runs.sync(
                self.service,
                self.repository,
                event.number,
                actor=event.actor,
                fetch=event.fetch,
                fetched_base=event.base if fetched else None,
                tip=event.tip,
            )
        except NeedsFetch:
            raise Continued(inbox.FETCH, self._payload()) from None
        except NeedsMerge as needed:
            raise Continued(inbox.MERGE, self._payload() | needed.facts) from None
        finally:
            if fetched:
                waiting = update(table_of(Delivery)).where(Delivery.due_at > clock.now())
                ours = waiting.filter_by(lane=self.delivery.lane, outcome=WAITING)
                self.service.database.execute(ours, {"due_at": clock.now()})

    def fetch(self) -> None:
        payload, name = self._payload(), self.repository.name
        try:
            base, refspecs = fetching.of_pull(self.service, name, payload["number"])
            sources.fetch(self.service, name, refspecs)
        except GitError:
            title = "kernelgate cannot fetch this pull request yet, and keeps trying."
            fetching.say(self.service.database, name, payload["number"], title)
            raise
        raise Continued(inbox.FETCHED, payload | {"base": base, "tip": None})

    def merge(self) -> None:
        payload = self._payload()
        merging.merge(self.service.mirror(self.repository.name), *payload["merge"])
        raise Continued(inbox.FETCHED if payload["tip"] else inbox.SYNC, payload)

    def merged(self) -> None:
        number = self._payload()["number"]
        branch_runs.run_what_was_skipped(self.service, self.repository.name, number)

    def reconciled(self) -> None:
        event = self._read(payloads.Reconciled)
        number, updated_at = self._record(event), event.pull_request.updated_at
        with self.service.database.write() as session:
            pull = session.get_one(PullRequest, (self.repository.name, number))
            for review in event.reviews:
                pull_facts.take_review(pull, review)
            # A second change in the same second would not move `updated_at`, so look once more.
            if updated_at and self.delivery.received_at - updated_at > _SAME_SECOND:
                pull.reconciled_for = updated_at
        self._sync(number)
        for comment in event.comments:
            # Others can edit a comment, so an edited one may not be its author's word.
            if comment.updated_at in (None, comment.created_at) and comments.commands_of(comment):
                self._pass_on(number, self._heard(number, comment, late=True))

    def _read(self, model: type[Payload]) -> Payload:
        return model.model_validate(self._payload())

    def _payload(self) -> Json:
        return dict(json.loads(self.delivery.body or b"{}"))

    def _record(self, event: payloads.PullEvent) -> int:
        with self.service.database.write() as session:
            at = self.delivery.received_at
            return pull_facts.record(session, self.repository.name, event, at).number

    def _heard(self, number: int, comment: payloads.Comment, *, late: bool) -> comments.Heard:
        return comments.Heard(
            comments.commands_of(comment),
            comment.user.login,
            comments.comment_key(self.repository.name, number, comment),
            self.delivery.received_at,
            comment.created_at,
            comment.id,
            late,
        )

    def _pass_on(self, number: int, heard: comments.Heard) -> None:
        """To the pull request's lane, where it may have to wait."""
        told, database = _HEARD.dump_python(heard, mode="json"), self.service.database
        inbox.add(database, inbox.HEARD, self.repository.name, number=number, heard=told)

    def _obey(self, number: int, heard: comments.Heard) -> None:
        """A command that follows a push is for the new run, but `/cancel` stops the old at once."""
        with self.service.database.read() as session:
            pull = session.get_one(PullRequest, (self.repository.name, number))
        moved = pull.state == "open" and not pull.inputs.are_for(pull.claimed_head, pull.base)
        failures = self._fetches() if moved else []
        if failures and (pull.run_id is None or not all(failures)):
            if pull.run_id and (urgent := comments.urgent_part(heard)):
                comments.obey(self.service, self.repository, number, urgent, quietly=True)
            raise AwaitsRun
        comments.obey(self.service, self.repository, number, heard)
        self._sync(number)

    def _fetches(self) -> list[int]:
        """How often each of the pull request's unfinished fetches has failed."""
        unfinished = select(Delivery.failures).where(
            Delivery.due_at.is_not(None),
            Delivery.subject == self.delivery.subject,
            Delivery.event.in_((inbox.SYNC, inbox.FETCH, inbox.FETCHED, inbox.MERGE)),
        )
        return [failures for (failures,) in self.service.database.execute(unfinished, {})]

    def _sync(self, number: int, actor: str = "", *, fetch: bool = False) -> None:
        """The delivery's facts are stored by now. Only this step is tried again, never they."""
        database, name = self.service.database, self.repository.name
        try:
            pull_runs.sync(self.service, self.repository, number, actor=actor, fetch=fetch)
        except NeedsFetch:
            inbox.add(database, inbox.FETCH, name, number=number, fetch=True, actor=actor)
        except NeedsMerge as needed:
            inbox.add(database, inbox.MERGE, name, number=number, actor=actor, **needed.facts)
        except (GitError, Unavailable, HeadNotFetched) as error:
            _log.warning("%s#%d will be tried again: %s", name, number, error)
            inbox.add(database, inbox.SYNC, name, due_at=backoff(0), number=number, fetch=fetch)

    def _rerun_branch(self, check: payloads.CheckFacts, name: str | None, user: str) -> None:
        permissions = Permissions(Client(self.service.github, self.repository.name), "", {})
        if not permissions.allows(self.repository.allow.get("re-run", [WRITE]), user):
            raise permissions.unanswered or Ignored(f"{user} may not re-run a branch's jobs")
        latest = (
            select(Run.id)
            .filter_by(repository=self.repository.name, sha=check.head_sha)
            .where(Run.event.in_((Event.PUSH, Event.MERGE_GROUP, Event.SCHEDULE, Event.TAG)))
            .order_by(Run.id.desc())
        )
        with self.service.database.write() as session:
            if (run_id := session.scalar(latest)) is None:
                raise Ignored("the commit has no current run")
            run = lifecycle.lock_run(session, run_id)
            jobs = [job for job in run.jobs if name in (None, job.name)]
            if check.name == SUMMARY:
                jobs = [job for job in jobs if rules.went_wrong(job)]
            lifecycle.rerun(session, run, jobs, user)
            audit.record(session, user, "re-run", f"run {run.id}", check.name or "all")
