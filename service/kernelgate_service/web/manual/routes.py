from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from kernelgate_service.context import ServiceDep
from kernelgate_service.web.access.viewer import Viewer
from kernelgate_service.web.manual.errors import InvalidSubmission
from kernelgate_service.web.manual.submitting import Submission, submit

router = APIRouter(prefix="/api/v1")


class Submitted(BaseModel):
    id: int
    url: str


@router.post("/runs", status_code=201)
def submit_run(service: ServiceDep, viewer: Viewer, submission: Submission) -> Submitted:
    """Runs a repository's pipeline for one commit. Nothing is reported to GitHub."""
    try:
        run_id = submit(service, submission, viewer)
    except InvalidSubmission as refusal:
        raise HTTPException(refusal.status, str(refusal)) from None
    return Submitted(id=run_id, url=f"{service.public_url}/runs/{run_id}")
