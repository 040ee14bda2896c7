"""What each kind of delivery leads to."""

import json
import logging
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from sqlalchemy import select

from kernelgate_service.context import Service
from kernelgate_service.core import audit as audit
from kernelgate_service.core.git.mirror import GitError
from kernelgate_service.core.settings import RepositorySettings
from kernelgate_service.gate import branch_runs, comments, merge_queue, pull_facts, pull_runs
from kernelgate_service.gate.commands.parsing import Typed
from kernelgate_service.gate.errors import HeadNotFetched, Ignored
from kernelgate_service.gate.permissions import WRITE, Permissions
from kernelgate_service.gate.rendering import JOB_PREFIX, SUMMARY
from kernelgate_service.github import inbox, outbox, payloads
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import Unavailable
from kernelgate_service.github.sending import backoff
from kernelgate_service.github.tables import Delivery
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle, rules
from kernelgate_service.runs.states import Event
from kernelgate_service.runs.tables import Run

_log = logging.getLogger(__name__)
Payload = TypeVar("Payload", bound=payloads.Envelope)
_MOVING_ACTIONS = ("opened", "reopened", "synchronize")
_SAME_SECOND = timedelta(seconds=2)


@dataclass(frozen=True)
class Handler:
    service: Service
    repository: RepositorySettings
    delivery: Delivery

    def pull_request(self) -> None:
        event = self._read(payloads.PullEvent)
        number = self._record(event)
        self._sync(number, event.sender.login, fetch=event.action in _MOVING_ACTIONS)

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
        if known is None or known.run_id is None:
            pull_runs.sync(self.service, self.repository, number)
        self._hear(number, comment, late=self.delivery.failures > 0)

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
            comments.obey(self.service, self.repository, number, heard)
            self._sync(number)
        if not numbers:
            self._rerun_branch(check, job, event.sender.login)

    def push(self) -> None:
        branch_runs.pushed(self.service, self.repository.name, self._read(payloads.PushEvent))

    def merge_group(self) -> None:
        merge_queue.queued(self.service, self.repository.name, self._read(payloads.MergeGroupEvent))

    def resync(self) -> None:
        event = self._read(payloads.Resync)
        pull_runs.sync(self.service, self.repository, event.number, fetch=event.fetch)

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
            if comment.updated_at in (None, comment.created_at):
                self._hear(number, comment, late=True)

    def _read(self, model: type[Payload]) -> Payload:
        return model.model_validate(json.loads(self.delivery.body or b"{}"))

    def _record(self, event: payloads.PullEvent) -> int:
        with self.service.database.write() as session:
            at = self.delivery.received_at
            return pull_facts.record(session, self.repository.name, event, at).number

    def _hear(self, number: int, comment: payloads.Comment, *, late: bool) -> None:
        heard = comments.Heard(
            comments.commands_of(comment),
            comment.user.login,
            comments.comment_key(self.repository.name, number, comment),
            self.delivery.received_at,
            comment.created_at,
            comment.id,
            late,
        )
        if heard.commands:
            comments.obey(self.service, self.repository, number, heard)
            self._sync(number)

    def _sync(self, number: int, actor: str = "", *, fetch: bool = False) -> None:
        """The delivery's facts are stored by now. Only this step is tried again, never they."""
        try:
            pull_runs.sync(self.service, self.repository, number, actor=actor, fetch=fetch)
        except (GitError, Unavailable, HeadNotFetched) as error:
            _log.warning("%s#%d will be tried again: %s", self.repository.name, number, error)
            name = self.repository.name
            inbox.add(
                self.service.database,
                inbox.SYNC,
                name,
                due_at=backoff(0),
                number=number,
                fetch=fetch,
            )
            if isinstance(error, GitError):
                self._say_fetch_failed(number)

    def _say_fetch_failed(self, number: int) -> None:
        with self.service.database.write() as session:
            pull = session.get_one(PullRequest, (self.repository.name, number))
            if pull.state == "open" and not pull.inputs.are_for(pull.claimed_head, pull.base):
                # Git's own words may hold the clone URL, so they stay in the service's log.
                title = "kernelgate cannot fetch this pull request yet, and keeps trying."
                check = outbox.Check(SUMMARY, "queued", title, is_summary=True)
                outbox.checks(session, pull.repository, pull.claimed_head, [check])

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
