"""Where a worker gets the source of its job's inputs, so that it needs no credential for them."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from kernelgate_service.context import ServiceDep
from kernelgate_service.runs.tables import Job
from kernelgate_service.scheduling.routes import Leased
from kernelgate_workers.protocol.messages import PREFIX, SourceRequest

router = APIRouter(prefix=PREFIX, include_in_schema=False)


@router.post("/attempts/{attempt_id}/upstreams/{name}")
def source(service: ServiceDep, attempt: Leased, name: str, request: SourceRequest) -> Response:
    with service.database.read() as session:
        inputs = session.get_one(Job, attempt.job_id).plan.inputs
    for pin in inputs:
        if pin.name == name and pin.repository and pin.pinned and pin.job is None:
            pack = service.mirror(pin.repository).pack(pin.pinned, request.have)
            return StreamingResponse(pack, media_type="application/octet-stream")
    raise HTTPException(404, "That is not one of this job's inputs.")
