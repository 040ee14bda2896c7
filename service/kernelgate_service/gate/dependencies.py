"""`Depends-on: owner/name#N` in a description: which pull requests are tested with this one."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select

from kernelgate_service.context import Service
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.git.mirror import MergeConflict, Pinned
from kernelgate_service.core.settings import FILE_NAME
from kernelgate_service.gate import merging
from kernelgate_service.github import inbox, markup
from kernelgate_service.github.client import Client
from kernelgate_service.github.errors import GitHubRejected, Unavailable
from kernelgate_service.repositories.tables import PullRequest
from kernelgate_service.runs.planned import Dependency
from kernelgate_service.runs.tables import Run
from kernelgate_service.upstreams import sharing
from kernelgate_service.upstreams.errors import Unreachable

CONDITION = "depends-on"
_MOST = 20
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|^ {0,3}(`{3,}|~{3,}).*?(?:^ {0,3}\1|\Z)", re.S | re.M)
_LINE = re.compile(r"^ {0,3}(?:[-*+] +)?[*_]*depends([ _-]?)on[*_]* ?:(.*)$", re.I | re.M)
_NAME = r"[\w.-]{1,100}/[\w.-]{1,100}"
_REFERENCE = re.compile(rf"(?:({_NAME})(?:#|/pull/)|(?<![\w/])#)(\d{{1,9}})(?!\d)")
_DEPENDING = (
    select(PullRequest)
    .join(Run, Run.id == PullRequest.run_id)
    .where(PullRequest.state == "open", Run.depends_on.is_not(None))
)

Key = tuple[str, int]  # A repository, and a number.


class _Problem(Exception):
    pass


@dataclass
class Dependencies:
    pulls: list[PullRequest] = field(default_factory=list)  # Each after those that it depends on.
    unknown: list[Key] = field(default_factory=list)  # kernelgate has not heard of them.
    problem: str | None = None
    hold: str | None = None
    trusted: bool = True

    @property
    def pinned(self) -> list[Dependency]:
        return [Dependency.model_validate(pull, from_attributes=True) for pull in self.pulls]

    @property
    def fingerprint(self) -> str:
        pinned, states = list(map(dict, self.pinned)), [pull.state for pull in self.pulls]
        return markup.digest(pinned, states, self.unknown, self.problem, self.hold)

    def condition(self, tested: set[str]) -> list[dict[str, Any]]:
        """Merging this first would break its branch. `tested` are the repositories jobs take."""
        lines = []
        for pull in sorted(self.pulls, key=lambda pull: pull.state == "merged"):
            line = f"{pull.repository}#{pull.number} "
            line += "has merged." if pull.state == "merged" else "must merge first."
            if pull.repository.lower() not in tested:
                line += " No job here takes its repository as an input."
            lines.append(line)
        met = all(pull.state == "merged" for pull in self.pulls) or None
        return [{"name": CONDITION, "met": met, "text": "\n".join(lines)}] if lines else []


def named_in(body: str, repository: str) -> list[Key]:
    """Raises ValueError for a line that names no pull request."""
    if "epends" not in body.lower():
        return []
    text = unicodedata.normalize("NFKC", body).replace("\r", "\n").replace("\t", " ")
    found = []
    for joint, rest in _LINE.findall(_HIDDEN.sub("", text)):
        references = _REFERENCE.findall(rest[:2000])
        # A template's line may be left blank, and "Depends on:" may be prose.
        blank = rest.strip(" *_.").lower() in ("", "none", "n/a", "-", "无")
        if not references and not blank and joint != " ":
            raise ValueError(f"{rest.strip()[:80]!r} is not a pull request; write owner/name#N")
        found += [(name or repository, int(number)) for name, number in references]
    return list(dict.fromkeys(found))


def examine(service: Service, pull: PullRequest) -> Dependencies | None:
    """From what is stored. None if the description names none."""
    found = Dependencies()
    try:
        if not _named(pull):
            return None
        _walk(service, found, [pull])
    except _Problem as problem:
        return Dependencies(problem=f"Depends-on: {problem}.")
    return found


def _named(pull: PullRequest) -> list[Key]:
    try:
        return named_in(pull.body, pull.repository)
    except ValueError as error:
        raise _Problem(f"in {pull.repository}#{pull.number}, {error}") from None


def _walk(service: Service, found: Dependencies, path: list[PullRequest]) -> None:
    for name, number in _named(path[-1]):
        key = _permitted(service, name, path[0].repository), number
        shown, keys = f"{key[0]}#{number}", [(each.repository, each.number) for each in path]
        if key in keys:
            cycle = [f"{r}#{n}" for r, n in keys[keys.index(key) :]]
            raise _Problem(f"there is a cycle: {' -> '.join([*cycle, shown])}")
        if key in [*found.unknown, *((each.repository, each.number) for each in found.pulls)]:
            continue
        if len(found.pulls) + len(found.unknown) + len(path) > _MOST:
            raise _Problem(f"more than {_MOST} pull requests are named in all")
        with service.database.read() as session:
            pull = session.get(PullRequest, key)
            run = session.get(Run, pull.run_id) if pull and pull.run_id else None
        if pull is None:
            found.unknown.append(key)
            found.hold = f"Waiting for GitHub to describe {shown}."
            continue
        if pull.state == "closed":
            raise _Problem(f"{shown} was closed without being merged")
        if pull.state == "open":
            _walk(service, found, [*path, pull])
            _weigh_trust(found, pull, run)
        found.pulls.append(pull)


def _permitted(service: Service, name: str, taker: str) -> str:
    listed = service.settings.repository(name)
    try:
        if listed and sharing.is_shared(service, listed, taker):
            return listed.name
    except Unreachable as error:
        raise Unavailable(str(error)) from None
    raise _Problem(f"{name} is not in {FILE_NAME}, or is private and not shared with {taker}")


def _weigh_trust(found: Dependencies, pull: PullRequest, run: Run | None) -> None:
    """Its code runs here only on the terms on which it runs in its own repository."""
    trusted = run is not None and run.sha == pull.head and run.trusted
    found.trusted &= trusted
    let_run = run is not None and run.sha == pull.head and not (run.hold or run.problem)
    if not (trusted or let_run or (pull.head and pull.ok_to_test == pull.head)):
        name = f"{pull.repository}#{pull.number}"
        found.hold = found.hold or f"Waiting for a maintainer to comment /ok-to-test on {name}."


def ask_about_unknown(service: Service, found: Dependencies) -> None:
    """They may be older than kernelgate's watch of their repository."""
    for repository, number in found.unknown:
        try:
            told = Client(service.github, repository).get(f"pulls/{number}")
        except GitHubRejected:
            found.problem = f"Depends-on: there is no pull request {repository}#{number}."
        else:
            inbox.add(service.database, inbox.RECONCILE, repository, pull_request=told)


def merged_with_siblings(
    service: Service, found: Dependencies, pull: PullRequest, pinned: Pinned
) -> Pinned:
    """With the dependencies that are in its own repository. A conflict becomes the problem.

    Raises NeedsMerge.
    """
    mirror = service.mirror(pull.repository)
    for other in found.pulls:
        there = other.merge_commit and mirror.is_ancestor(other.merge_commit, pinned.commit)
        if other.repository == pull.repository and other.base == pull.base and not there:
            try:
                pinned = merging.merged(mirror, other.head, pinned.commit) if other.head else pinned
            except MergeConflict as conflict:
                found.problem = f"Depends-on: #{other.number} cannot be merged in. {conflict}."
    return pinned


def due_repositories(database: Database) -> dict[str, object]:
    names = _DEPENDING.with_only_columns(PullRequest.repository).distinct()
    return {name: None for (name,) in database.execute(names, {})}


def follow_dependencies(service: Service, repository: str) -> None:
    """Has a pull request looked at again when one that it depends on has changed."""
    with service.database.read() as session:
        pulls = session.scalars(_DEPENDING.where(PullRequest.repository == repository)).all()
    for pull in pulls:
        found = examine(service, pull)
        if found and found.fingerprint != pull.inputs.dependencies:
            inbox.add(
                service.database, inbox.SYNC, pull.repository, number=pull.number, fetch=False
            )
