from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from kernelgate_service.access.viewer import Administrator
from kernelgate_service.context import ServiceDep
from kernelgate_service.manual.submitting import Refused, Submission, submit

router = APIRouter(prefix="/api/v1")


class Submitted(BaseModel):
    id: int
    url: str


@router.post("/runs", status_code=201)
def submit_run(service: ServiceDep, by: Administrator, submission: Submission) -> Submitted:
    """Runs a repository's pipeline for one commit. Nothing is reported to GitHub."""
    try:
        run_id = submit(service, submission, by)
    except Refused as refusal:
        raise HTTPException(422, str(refusal)) from None
    return Submitted(id=run_id, url=f"{service.public_url}/runs/{run_id}")
