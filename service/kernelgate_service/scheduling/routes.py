"""The routes that a worker calls to get and deliver work. The protocol describes each."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import bindparam, select
from sqlalchemy.orm import joinedload
from starlette.concurrency import run_in_threadpool

from kernelgate_service.context import Service, ServiceDep
from kernelgate_service.database.base import MAX_ID
from kernelgate_service.fleet.auth import WorkerToken
from kernelgate_service.runs.states import State
from kernelgate_service.runs.tables import Attempt, Job, Run
from kernelgate_service.scheduling import assignments, leases, long_polls
from kernelgate_service.storage import blobs, uploads
from kernelgate_workers.protocol import messages

router = APIRouter(prefix=messages.PREFIX, include_in_schema=False)

_BYTES = "application/octet-stream"
_WITH_JOB_AND_RUN = (
    select(Attempt)
    .where(Attempt.id == bindparam("id"))
    .options(joinedload(Attempt.job, innerjoin=True).joinedload(Job.run, innerjoin=True))
)


def _leased(
    service: ServiceDep,
    attempt_id: Annotated[int, Path(ge=1, le=MAX_ID)],
    authorization: Annotated[str, Header()] = "",
    lease: Annotated[str, Header(alias=messages.LEASE_HEADER)] = "",
) -> Attempt:
    with service.database.read() as session:
        return leases.leased(session, authorization, attempt_id, lease)


Leased = Annotated[Attempt, Depends(_leased)]


@router.post("/claim", response_model=None)
async def claim(
    request: Request, service: ServiceDep, token: WorkerToken, claim: messages.Claim
) -> Response:
    if attempt_id := await long_polls.wait_for_work(request, service, token, claim):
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
    return Response(assignment.model_dump_json(), media_type="application/json")


@router.post("/attempts/{attempt_id}/heartbeat")
async def heartbeat(service: ServiceDep, attempt: Leased) -> messages.HeartbeatReply:
    wanted = attempt.state == State.RUNNING
    if wanted and leases.is_wearing_out(service, attempt):
        wanted = await run_in_threadpool(leases.extend, service, attempt)
    return messages.HeartbeatReply(cancel=not wanted)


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
        raise HTTPException(404, "That is not one of this job's inputs.")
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
            raise HTTPException(
                413, f"A log chunk may hold {messages.MAX_LOG_CHUNK_BYTES:,} bytes."
            )
    if attempt.state not in (State.RUNNING, State.CANCELLED):
        raise HTTPException(409, "This attempt has ended.")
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
