"""Hearing a comment or a button: who may, doing it once, and answering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core import audit as audit
from kernelgate_service.core import clock
from kernelgate_service.core.settings import RepositorySettings
from kernelgate_service.gate.commands import nearest_command
from kernelgate_service.gate.commands.base import Call, Command, Declined
from kernelgate_service.gate.commands.parsing import Typed, command_key, commands_in
from kernelgate_service.gate.permissions import Permissions, described
from kernelgate_service.gate.pull_facts import head_at
from kernelgate_service.gate.skips import label_target
from kernelgate_service.gate.tables import HandledComment
from kernelgate_service.github import markup, outbox, payloads
from kernelgate_service.github.client import Client
from kernelgate_service.github.writes import MARKER_START
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs import lifecycle
from kernelgate_service.runs.tables import Run

_MAX_COMMANDS = 10


@dataclass(frozen=True)
class Heard:
    commands: Sequence[Typed]
    user: str
    key: str  # The same however often it is heard.
    received_at: datetime
    created_at: datetime | None = None
    comment_id: int | None = None  # None for a button.
    late: bool = False  # Recovered by reconciliation, or tried again after an outage.


def commands_of(comment: payloads.Comment) -> list[Typed]:
    """Those that are ours or nearly ours."""
    # With a plain token our own comments are a user's, so they are known by their last line.
    if comment.user.is_bot or comment.body.rstrip().rpartition("\n")[2].startswith(MARKER_START):
        return []
    return [typed for typed in commands_in(comment.body)[:100] if nearest_command(typed.name)]


def comment_key(repository: str, number: int, comment: payloads.Comment) -> str:
    made = comment.created_at and comment.created_at.timestamp()
    return markup.digest(repository, number, comment.id, comment.user.login, made, comment.body)


def urgent_part(heard: Heard) -> Heard | None:
    cancels = [typed for typed in heard.commands if command_key(typed.name) == "cancel"]
    return replace(heard, commands=cancels, key=f"{heard.key}:early") if cancels else None


def obey(
    service: Service,
    repository: RepositorySettings,
    number: int,
    heard: Heard,
    *,
    quietly: bool = False,
) -> None:
    """Raises Unavailable, having done nothing, if GitHub cannot say who this is."""
    with service.database.read() as session:
        pull = session.get_one(PullRequest, (repository.name, number))
        if session.get(HandledComment, heard.key):
            return
    permissions = Permissions(
        Client(service.github, repository.name), pull.author, pull.permissions
    )
    permissions.ask_again_about(heard.user)
    commands = [(t, c) for t in heard.commands[:_MAX_COMMANDS] if (c := nearest_command(t.name))]
    refusals = [_refusal(*each, heard.user, repository, permissions) for each in commands]
    if permissions.unanswered and any(refusals):
        raise permissions.unanswered
    with service.database.write() as session:
        session.add_all([pull, HandledComment(digest=heard.key, at=clock.now())])
        pull.permissions = permissions.known
        replies, done = [], False
        for (typed, command), refusal in zip(commands, refusals, strict=True):
            try:
                if refusal:
                    raise Declined(refusal)
                with session.begin_nested():
                    replies.append(_carry_out(service, session, pull, command, typed, heard) or "")
                done = True
            except Declined as declined:
                replies.append(f"{markup.code(str(typed), 100)}: {declined}")
        if len(heard.commands) > len(commands):
            replies.append(f"Only the first {_MAX_COMMANDS} commands of a comment are read.")
        if done and heard.comment_id is not None:
            outbox.react(session, repository.name, heard.comment_id, "+1")
        if not quietly and (reply := markup.document(replies)):
            outbox.comment(session, repository.name, number, f"reply:{heard.key}", reply, once=True)


def _refusal(
    typed: Typed,
    command: Command,
    user: str,
    repository: RepositorySettings,
    permissions: Permissions,
) -> str | None:
    if command_key(typed.name) not in command.keys:
        return f"There is no such command. Did you mean {markup.code(command.usage)}?"
    who = list(repository.allow.get(command.name, command.who))
    if command.name == "skip-ci":  # Which jobs each may skip is settled as it is for labels.
        who += [e for key, more in repository.allow.items() if label_target(key) for e in more]
    if permissions.allows(who, user):
        return None
    return f"Only {markup.plain(described(who))} may use this, and {markup.code(user)} may not."


def _carry_out(
    service: Service,
    session: Session,
    pull: PullRequest,
    command: Command,
    typed: Typed,
    heard: Heard,
) -> str | None:
    if pull.state != "open":
        raise Declined(f"This pull request is {pull.state}.")
    if pull.run_id is None or session.get(Run, pull.run_id) is None:
        raise Declined("This pull request has no run yet.")
    made_at = heard.received_at
    # No comment is older than its pull request, so a time that says otherwise tells nothing.
    if heard.created_at and (pull.created_at is None or heard.created_at > pull.created_at):
        made_at = heard.created_at
    if command.perishable and heard.late and head_at(pull, made_at) != pull.head:
        raise Declined("This reached kernelgate late, and a newer commit is being tested by now.")
    run = lifecycle.lock_run(session, pull.run_id)
    reply = command.handle(Call(service, session, pull, run, heard.user, typed.argument, made_at))
    subject = f"{pull.repository}#{pull.number}"
    audit.record(session, heard.user, command.name, subject, typed.argument[:500])
    return reply
