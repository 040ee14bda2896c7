"""A job: its log, artifacts and device."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response

from kernelgate_dashboards import ansi
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.results import reproducing
from kernelgate_service.web.access.lookup import Id
from kernelgate_service.web.api import artifacts, cases, logs, runs
from kernelgate_service.web.api.paging import Cursor, Number

router = APIRouter()


@router.get("/jobs/{job_id}")
def job(
    screen: ScreenDep,
    job_id: Id,
    wanted: Annotated[logs.LogRequest, Depends()],
    attempt: Number = None,
    cursor: Cursor = None,
) -> Response:
    service, viewer = screen.service, screen.viewer
    with service.database.read() as session:
        details = runs.get_job(session, viewer, job_id)
        shown = _chosen(details, attempt)
        if shown is None:
            return screen.render("job.html", details=details, attempt=None)
        files = artifacts.list_files(session, viewer, shown.id, cursor, 20)
        if shown is _chosen(details, None):
            tests = cases.of_job(session, viewer, job_id)
        else:
            tests = cases.of_attempt(session, viewer, job_id, shown.id)
    log = logs.read_window(service, viewer, shown.id, wanted)
    return screen.render(
        "job.html",
        details=details,
        attempt=shown,
        files=files,
        tests=tests,
        reproduce=reproducing.for_job(screen.site, job_id),
        log=log,
        wanted=wanted,
        window=logs.WINDOW_LINES,
        lines=list(zip(log.lines, ansi.to_html(line.text for line in log.lines), strict=True)),
    )


def _chosen(details: runs.JobDetails, attempt_id: int | None) -> runs.AttemptDetails | None:
    """By default the latest attempt, and not a round that only confirmed it."""
    attempts = details.attempts
    if not attempts:
        return None
    if attempt_id is None:
        return next((a for a in reversed(attempts) if a.round == 0), attempts[-1])
    for attempt in attempts:
        if attempt.id == attempt_id:
            return attempt
    raise HTTPException(404, "The job has no such attempt.")
