"""Taking a file from a worker: streamed to disk, checked, and counted against the limits."""

import errno
import hashlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path, PurePosixPath

from fastapi import HTTPException
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from kernelgate_service.context import Service
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt, StoredFile
from kernelgate_workers.protocol.messages import Upload

INCOMING = "incoming"
_BUFFERED_BYTES = 2**16  # So much stays in memory, and needs no thread.


async def receive(
    service: Service, attempt_id: int, upload: Upload, body: AsyncIterator[bytes]
) -> None:
    _check_paths(upload)
    room, limit = await run_in_threadpool(_room_left, service, attempt_id, upload)
    folder = service.home / INCOMING
    folder.mkdir(exist_ok=True)
    digest, size = hashlib.sha256(), 0
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, "upload")
            with path.open("wb", _BUFFERED_BYTES) as file:
                async for chunk in body:
                    size += len(chunk)
                    if size > room:
                        raise HTTPException(413, f"{upload.path} was not kept: {limit}")
                    digest.update(chunk)
                    if size <= _BUFFERED_BYTES:
                        file.write(chunk)
                    else:
                        await run_in_threadpool(file.write, chunk)
            if digest.hexdigest() != upload.sha256:
                raise HTTPException(400, f"{upload.path} does not match its checksum.")
            await run_in_threadpool(_keep, service, attempt_id, upload, path)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise HTTPException(507, "The service's disk is full.") from error


def _check_paths(upload: Upload) -> None:
    parts = upload.path.split("/")
    if "\0" in upload.path or {"", ".", ".."}.intersection(parts) or parts[0].lower() == ".git":
        raise HTTPException(400, f"{upload.path!r} is not a plain path inside the workspace.")
    if upload.link is None:
        return
    # `..` may only lead, since after another link it could climb further than it seems to.
    target = PurePosixPath(upload.link)
    climbs = target.parts.count("..")
    if target.is_absolute() or ".." in target.parts[climbs:] or climbs >= len(parts):
        raise HTTPException(400, f"The link {upload.path!r} points outside the workspace.")


def _room_left(service: Service, attempt_id: int, upload: Upload) -> tuple[int, str]:
    limits = service.settings.limits
    is_artifact = upload.kind == "artifact"
    same_sort = (StoredFile.kind == "artifact") if is_artifact else (StoredFile.kind != "artifact")
    others = select(func.count(), func.coalesce(func.sum(StoredFile.size), 0)).where(
        StoredFile.attempt_id == attempt_id, same_sort, StoredFile.path != upload.path
    )
    with service.database.read() as session:
        count, used = session.execute(others).one()
    sort, most = (
        ("artifacts", limits.artifacts_size) if is_artifact else ("reports", limits.reports_size)
    )
    if count >= limits.files:
        raise HTTPException(
            413, f"{upload.path} was not kept: the limit is {limits.files:,} {sort}."
        )
    return most - int(used), f"a job's {sort} may take {most:,} bytes in all."


def blob_lock(sha256: str) -> str:
    """Held while a blob is stored or deleted, so pruning cannot take one that was just reused."""
    return f"blob {sha256[:2]}"


def _keep(service: Service, attempt_id: int, upload: Upload, path: Path) -> None:
    size = path.stat().st_size
    with service.database.exclusive(blob_lock(upload.sha256), wait=True):
        service.blobs.put(upload.sha256, path)
        _record(service, attempt_id, upload, size)


def _record(service: Service, attempt_id: int, upload: Upload, size: int) -> None:
    with service.database.write() as session:
        if not _lock_if_running(session, attempt_id):
            raise HTTPException(409, "This attempt has ended.")
        session.execute(
            delete(StoredFile).filter_by(attempt_id=attempt_id, kind=upload.kind, path=upload.path)
        )
        session.add(StoredFile(attempt_id=attempt_id, size=size, **upload.model_dump()))


def _lock_if_running(session: Session, attempt_id: int) -> bool:
    state = select(Attempt.state).where(Attempt.id == attempt_id).with_for_update(key_share=True)
    return session.scalar(state) == State.RUNNING
