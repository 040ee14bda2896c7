"""The routes that a worker calls, the busiest first. The protocol describes each."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from sqlalchemy import bindparam, select
from sqlalchemy.orm import joinedload
from starlette.concurrency import run_in_threadpool

from kernelgate_service.context import Service, ServiceDep, service_of
from kernelgate_service.core.database.base import MAX_ID
from kernelgate_service.core.git.mirror import Mirror
from kernelgate_service.core.storage import blobs
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.scheduling import (
    assignments,
    leases,
    long_polls,
    presences,
    refs,
    uploads,
)
from kernelgate_service.scheduling.auth import WorkerToken
from kernelgate_workers.protocol import messages

router = APIRouter(prefix=messages.PREFIX, include_in_schema=False)

# So much of a log is read before the fence, which spares most requests a second check.
_UNCHECKED_BYTES = 2**16
# Their own, so that no log waits behind slow pages or claims that wait for a run's lock.
_log_threads = ThreadPoolExecutor(8, "log")
_BYTES = "application/octet-stream"
_SOURCE = select(Run.repository, Run.commit, Run.sha).where(Run.id == bindparam("id"))
_WITH_JOB_AND_RUN = (
    select(Attempt)
    .where(Attempt.id == bindparam("id"))
    .options(joinedload(Attempt.job, innerjoin=True).joinedload(Job.run, innerjoin=True))
)


_AttemptId = Annotated[int, Path(ge=1, le=MAX_ID)]


async def _leased(request: Request, attempt_id: _AttemptId) -> leases.Held:
    return await leases.leased(request, attempt_id)


Leased = Annotated[leases.Held, Depends(_leased)]


@router.post("/claim")
async def claim(request: Request, token: WorkerToken, claim: messages.Claim) -> Response:
    service, line = service_of(request), request.app.state.claim_lines[token.id]
    if attempt_id := await long_polls.wait_for_work(request, service, token, claim, line):
        return await run_in_threadpool(_assign, service, attempt_id)
    return Response(status_code=204)


def _assign(service: Service, attempt_id: int) -> Response:
    try:
        with service.database.read() as session:
            attempt = session.scalars(_WITH_JOB_AND_RUN, {"id": attempt_id}).one()
            assignment = assignments.assignment(service, session, attempt)
    except assignments.UnreadableInput as error:
        leases.finish(
            service, attempt, messages.Finish(outcome=error.outcome, message=str(error)[:2000])
        )
        return Response(status_code=204)
    return _json_reply(assignment)


@router.post("/attempts/{attempt_id}/heartbeat")
async def heartbeat(request: Request, attempt_id: _AttemptId) -> Response:
    wanted = await leases.renew(service_of(request), await leases.leased(request, attempt_id))
    return _json_reply(messages.HeartbeatReply(cancel=not wanted))


@router.put("/attempts/{attempt_id}/log")
async def log(
    request: Request, attempt_id: _AttemptId, offset: Annotated[int, Query(ge=0)]
) -> Response:
    chunk = bytearray()
    async for part in request.stream():
        if len(chunk) <= _UNCHECKED_BYTES < len(chunk) + len(part):
            await leases.leased(request, attempt_id)
        chunk += part
        if len(chunk) > messages.MAX_LOG_CHUNK_BYTES:
            raise HTTPException(
                413, f"A log chunk may hold {messages.MAX_LOG_CHUNK_BYTES:,} bytes."
            )
    service, attempt = service_of(request), await leases.leased(request, attempt_id)
    if attempt.state not in (State.RUNNING, State.CANCELLED):
        raise HTTPException(409, "This attempt has ended.")
    cancel = not await leases.renew(service, attempt)
    size = await asyncio.get_running_loop().run_in_executor(
        _log_threads, service.logs.write, attempt.id, offset, bytes(chunk)
    )
    return _json_reply(messages.LogReply(size=size, full=size > service.logs.limit, cancel=cancel))


@router.post("/presence")
async def presence(request: Request) -> Response:
    return _json_reply(await presences.answer(request))


@router.post("/attempts/{attempt_id}/finish")
def finish(request: Request, attempt: Leased, report: messages.Finish) -> Response:
    leases.finish(service_of(request), attempt, report)
    return Response(status_code=204)


@router.post("/attempts/{attempt_id}/source")
def source(service: ServiceDep, attempt: Leased, request: messages.SourceRequest) -> Response:
    (run,) = service.database.execute(_SOURCE, {"id": attempt.run_id})
    return _pack(service.mirror(run.repository), run.commit or run.sha, attempt.run_id, request)


def _pack(mirror: Mirror, commit: str, run_id: int, request: messages.SourceRequest) -> Response:
    tags = refs.tags(mirror, commit, run_id).values() if request.tags else ()
    return StreamingResponse(mirror.pack(commit, request.have, tags), media_type=_BYTES)


@router.post("/attempts/{attempt_id}/upstreams/{name}")
def upstream_source(
    service: ServiceDep, attempt: Leased, name: str, request: messages.SourceRequest
) -> Response:
    """So that a worker needs no credential for its job's inputs."""
    with service.database.read() as session:
        inputs = session.get_one(Job, attempt.job_id).plan.inputs
    for pin in inputs:
        if pin.name == name and pin.repository and pin.pinned and pin.job is None:
            return _pack(service.mirror(pin.repository), pin.pinned, attempt.run_id, request)
    raise HTTPException(404, "That is not one of this job's inputs.")


@router.get("/attempts/{attempt_id}/inputs/{sha256}")
def download(service: ServiceDep, attempt: Leased, sha256: messages.Sha256) -> Response:
    with service.database.read() as session:
        file = assignments.input_file(session, session.get_one(Attempt, attempt.id), sha256)
    if file is None:
        raise HTTPException(404, "That is not one of this job's inputs.")
    length = {"Content-Length": str(file.size)}
    return StreamingResponse(blobs.chunks(service.blobs, sha256), 200, length, _BYTES)


@router.put("/attempts/{attempt_id}/files", status_code=204)
async def upload(
    request: Request,
    service: ServiceDep,
    attempt: Leased,
    file: Annotated[messages.Upload, Query()],
) -> None:
    await uploads.receive(service, attempt.id, file, request.stream())


def _json_reply(message: BaseModel) -> Response:
    """FastAPI would check a returned model again."""
    return Response(message.model_dump_json(), media_type="application/json")
