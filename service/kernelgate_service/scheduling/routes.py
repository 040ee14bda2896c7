"""The routes that a worker calls to get and deliver work. The protocol describes each."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from kernelgate_service.context import Service, ServiceDep
from kernelgate_service.database.base import MAX_ID
from kernelgate_service.fleet.auth import WorkerToken, authenticate
from kernelgate_service.runs.attempts import queue_topic
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt, Run
from kernelgate_service.scheduling import assignments, claims, leases
from kernelgate_service.scheduling.refusals import Refusal
from kernelgate_service.storage import blobs, uploads
from kernelgate_workers.protocol import messages

router = APIRouter(prefix=messages.PREFIX, include_in_schema=False)

_RECHECK_SECONDS = 5  # A signal may be lost.
_BYTES = "application/octet-stream"


def _leased(
    service: ServiceDep,
    token: WorkerToken,
    attempt_id: Annotated[int, Path(ge=1, le=MAX_ID)],
    lease: Annotated[str, Header(alias=messages.LEASE_HEADER)] = "",
) -> Attempt:
    with service.database.read() as session:
        return leases.leased(session, token, attempt_id, lease)


Leased = Annotated[Attempt, Depends(_leased)]


@router.post("/claim", response_model=None)
async def claim(
    request: Request, service: ServiceDep, token: WorkerToken, claim: messages.Claim
) -> Response:
    deadline = time.monotonic() + claim.wait_seconds
    queued, loop = asyncio.Event(), asyncio.get_running_loop()
    topics = map(queue_topic, token.pools)
    with service.database.signals.listening(topics, lambda: loop.call_soon_threadsafe(queued.set)):
        while True:
            queued.clear()
            if attempt_id := await run_in_threadpool(claims.claim_next, service, token, claim):
                return await run_in_threadpool(_assign, service, attempt_id)
            if (left := deadline - time.monotonic()) <= 0:
                return Response(status_code=204)
            with suppress(TimeoutError):
                await asyncio.wait_for(queued.wait(), min(left, _RECHECK_SECONDS))
            if await request.is_disconnected():
                return Response(status_code=204)
            # The token may have been revoked during the wait.
            await run_in_threadpool(authenticate, service, request.headers["Authorization"])


def _assign(service: Service, attempt_id: int) -> Response:
    try:
        with service.database.read() as session:
            attempt = session.get_one(Attempt, attempt_id)
            assignment = assignments.assignment(service, session, attempt)
    except assignments.UnreadableInput as error:
        leases.finish(
            service, attempt, messages.Finish(outcome="failed", message=str(error)[:2000])
        )
        return Response(status_code=204)
    return Response(assignment.model_dump_json(), media_type="application/json")


@router.post("/attempts/{attempt_id}/heartbeat")
def heartbeat(service: ServiceDep, attempt: Leased) -> messages.HeartbeatReply:
    return messages.HeartbeatReply(cancel=not leases.extend(service, attempt))


@router.post("/attempts/{attempt_id}/source")
def source(service: ServiceDep, attempt: Leased, request: messages.SourceRequest) -> Response:
    with service.database.read() as session:
        run = session.get_one(Run, attempt.run_id)
    pack = service.mirror(run.repository).pack(run.commit or run.sha, request.have)
    return StreamingResponse(pack, media_type=_BYTES)


@router.get("/attempts/{attempt_id}/inputs/{sha256}")
def download(service: ServiceDep, attempt: Leased, sha256: messages.Sha256) -> Response:
    with service.database.read() as session:
        file = assignments.input_file(session, session.get_one(Attempt, attempt.id), sha256)
    if file is None:
        raise Refusal(404, "That is not one of this job's inputs.")
    length = {"Content-Length": str(file.size)}
    return StreamingResponse(blobs.chunks(service.blobs, sha256), 200, length, _BYTES)


@router.put("/attempts/{attempt_id}/log")
async def log(
    request: Request, service: ServiceDep, attempt: Leased, offset: Annotated[int, Query(ge=0)]
) -> messages.LogReply:
    chunk = bytearray()
    async for part in request.stream():
        chunk += part
        if len(chunk) > messages.MAX_LOG_CHUNK_BYTES:
            raise Refusal(413, f"A log chunk may hold {messages.MAX_LOG_CHUNK_BYTES:,} bytes.")
    if attempt.state not in (State.RUNNING, State.CANCELLED):
        raise Refusal(409, "This attempt has ended.")
    size = await run_in_threadpool(service.logs.write, attempt.id, offset, bytes(chunk))
    return messages.LogReply(size=size, full=size > service.logs.limit)


@router.put("/attempts/{attempt_id}/files", status_code=204)
async def upload(
    request: Request,
    service: ServiceDep,
    attempt: Leased,
    file: Annotated[messages.Upload, Query()],
) -> None:
    await uploads.receive(service, attempt.id, file, request.stream())


@router.post("/attempts/{attempt_id}/finish", status_code=204)
def finish(service: ServiceDep, attempt: Leased, report: messages.Finish) -> None:
    leases.finish(service, attempt, report)
