"""The failures that each default branch expects, dated by git. The suite validates them."""

import logging
import os
import re
from datetime import UTC, datetime

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.git.mirror import GitError, Mirror
from kernelgate_service.core.tables import Repository
from kernelgate_service.results.tables import ExpectationsFile
from kernelgate_service.runs.branches import branches_of
from kernelgate_service.runs.states import BRANCH_EVENTS
from kernelgate_service.runs.tables import Run
from kernelgate_workers.protocol.settings_files import decode

_log = logging.getLogger(__name__)
_MOST_CLASSES = 50
_BLAMED_LINE = re.compile(
    r"^author (.*)\n(?:.*\n){5}committer-time (\d{1,11})$", re.MULTILINE | re.ASCII
)


class Entry(BaseModel):
    line: int
    since: datetime  # When its first line was last changed.
    author: str
    op: str
    dtype: str
    failure: str
    max_ulps: str
    reason: str
    link: str
    expires: str
    kind: str = ""
    variant: str = ""
    classes: dict[str, str] = {}
    skip: bool = False
    sometimes: bool = False
    max_wrong: str = ""
    seed: str = ""
    cases: int | None = None  # How many it is limited to, on that seed.


def read_entries(mirror: Mirror, commit: str, path: str) -> list[Entry]:
    """Empty where the file is missing or is not a list of expectations. Raises GitError."""
    listed = _listed(mirror.read_file(commit, path) or b"")
    if not listed:
        return []
    asked = ("--first-parent", "--line-porcelain", commit, "--", os.path.normpath(path))
    blamed = _BLAMED_LINE.findall(mirror.git("blame", *asked))
    entries = []
    for item in listed:
        if isinstance(item, CommentedMap) and blamed:
            author, seconds = blamed[min(item.lc.line, len(blamed) - 1)]
            origin = {
                "line": item.lc.line + 1,
                "since": datetime.fromtimestamp(int(seconds), UTC),
                "author": author,
            }
            entries.append(Entry.model_validate(_fields(item) | origin))
    return entries


def _fields(item: CommentedMap) -> dict[str, object]:
    classes, cases = item.get("classes"), item.get("cases")
    axes = list(classes.items())[:_MOST_CLASSES] if isinstance(classes, dict) else []
    return {key: _words(item.get(key)) for key in Entry.model_fields} | {
        "classes": {_words(axis): _words(labels) for axis, labels in axes},
        "skip": item.get("skip") is True,
        "sometimes": item.get("sometimes") is True,
        "cases": len(cases.split()) if isinstance(cases, str) else None,
    }


def _listed(raw: bytes) -> CommentedSeq | None:
    try:
        document = YAML().load(decode(raw, errors="replace"))
    except (YAMLError, ValueError, RecursionError):
        return None
    listed = document.get("expectations") if isinstance(document, dict) else None
    return listed if isinstance(listed, CommentedSeq) else None


def _words(value: object) -> str:
    values = value if isinstance(value, list) else [value]
    plain = (each for each in values if not isinstance(each, list | dict | None))
    return ", ".join(map(str, plain))[:1000]


def due_repositories(database: Database) -> dict[str, object]:
    with database.read() as session:
        names = session.scalars(select(Repository.name)).all()
        stale = {name: _if_stale(session, name) for name in names}
    return {name: [f.commit for f in files] for name, files in stale.items() if files is not None}


def date_expectations(service: Service, name: str) -> None:
    """Reads them again when its default branch has moved."""
    with service.database.read() as session:
        files = _if_stale(session, name)
    if files is None:
        return
    for file in files:
        try:
            entries = read_entries(service.mirror(name), file.commit, file.path)
        except GitError as error:
            _log.warning("cannot date the expectations in %s of %s: %s", file.path, name, error)
            entries = []
        file.entries = [entry.model_dump(mode="json") for entry in entries]
    with service.database.write() as session:
        session.execute(delete(ExpectationsFile).filter_by(repository=name))
        session.add_all(files)


def _if_stale(session: Session, repository: str) -> list[ExpectationsFile] | None:
    """The files that the default branch's latest run names, unless those are what is stored."""
    branch = next(iter(branches_of(session, repository, 1)), None)
    runs = select(Run).filter_by(repository=repository, branch=branch, problem=None)
    run = session.scalar(runs.where(Run.event.in_(BRANCH_EVENTS)).order_by(Run.id.desc()).limit(1))
    if run is None or run.commit is None:
        return None
    private: dict[tuple[str, str], bool] = {}
    for job in run.jobs:
        if job.plan.conform and (path := job.plan.conform.expectations):
            private[path, job.pool] = job.private and private.get((path, job.pool), True)
    stored = select(ExpectationsFile.commit).filter_by(repository=repository)
    if list(session.scalars(stored)) == [run.commit] * len(private):
        return None
    return [
        ExpectationsFile(
            repository=repository, path=path, pool=pool, private=hidden, commit=run.commit
        )
        for (path, pool), hidden in private.items()
    ]
