"""Listing and downloading the files that attempts handed in."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import HTTPException
from fastapi.responses import StreamingResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from kernelgate_service.context import Service
from kernelgate_service.runs.states import BRANCH_EVENTS, State
from kernelgate_service.runs.tables import Job, Run, StoredFile
from kernelgate_service.web.access.lookup import (
    detailed_attempt,
    readable_repository,
    require_details,
)
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.api.paging import Page, keyed
from kernelgate_service.web.api.runs import Row


class FileView(Row):
    id: int
    kind: str
    path: str
    size: int
    sha256: str
    link: str | None


def list_files(
    session: Session, viewer: Rights, attempt_id: int, cursor: int | None, limit: int
) -> Page[FileView]:
    detailed_attempt(session, viewer, attempt_id)
    query = select(StoredFile).where(
        StoredFile.attempt_id == attempt_id, StoredFile.id > (cursor or 0)
    )
    found = session.scalars(query.order_by(StoredFile.id).limit(limit + 1)).all()
    files, following = keyed(found, limit, lambda file: file.id)
    return Page(items=[FileView.model_validate(file) for file in files], next=following)


def find_file(session: Session, viewer: Rights, attempt_id: int, path: str) -> StoredFile:
    """`path` may be a pattern that matches one file, since a wheel's name holds its version."""
    detailed_attempt(session, viewer, attempt_id)
    files = select(StoredFile).filter_by(attempt_id=attempt_id).order_by(StoredFile.kind)
    if exact := session.scalars(files.filter_by(path=path)).first():
        return exact
    matches = []
    if 0 < path.count("*") <= 3:
        artifacts = session.scalars(files.filter_by(kind="artifact"))
        matches = [file for file in artifacts if fnmatchcase(file.path, path)]
    if len(matches) > 1:
        examples = ", ".join(file.path for file in matches[:5])
        raise HTTPException(409, f"{len(matches)} artifacts match, such as {examples}.")
    if not matches:
        raise HTTPException(404, "The attempt has no such file, or it has expired.")
    return matches[0]


def latest_green(session: Session, viewer: Rights, repository: str, branch: str, job: str) -> int:
    """The attempt that built `job` in the branch's newest run that passed."""
    found = session.scalar(
        select(Job)
        .join(Run)
        .where(
            Run.repository == readable_repository(viewer, repository),
            Run.branch == branch,
            Run.event.in_(BRANCH_EVENTS),
            Run.state == State.PASSED,
            Job.name == job,
            Job.state == State.PASSED,
        )
        .order_by(Run.id.desc())
        .limit(1)
    )
    if found is None or found.output_attempt_id is None:
        raise HTTPException(404, "That job has not passed in any green run of that branch.")
    require_details(viewer, found)
    return found.output_attempt_id


def attachment_headers(name: str) -> dict[str, str]:
    """A stranger's code wrote the bytes, so no browser may render them."""
    plain = re.sub(r"[^A-Za-z0-9._+-]", "_", name)
    return {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-cache",
    }


def download(service: Service, file: StoredFile) -> StreamingResponse:
    if file.link is not None:
        raise HTTPException(409, f"That is a symbolic link to {file.link}; ask for its target.")
    # Opened before the answer starts, so that a missing blob is an error and not a cut-off file.
    held = ExitStack()
    try:
        stream = held.enter_context(service.blobs.open(file.sha256))
    except FileNotFoundError:
        raise HTTPException(404, "That file has expired.") from None

    def chunks() -> Iterator[bytes]:
        with held:
            while chunk := stream.read(2**20):
                yield chunk

    headers = attachment_headers(PurePosixPath(file.path).name)
    headers |= {"Content-Length": str(file.size), "ETag": f'"{file.sha256}"'}
    headers["X-Kernelgate-Attempt"] = str(file.attempt_id)
    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")
