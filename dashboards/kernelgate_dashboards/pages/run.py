"""A run or pull request: can it merge, and if not, whose fault is it?"""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response

from kernelgate_dashboards import job_graph, spreadsheet
from kernelgate_dashboards.screen import Screen, ScreenDep, go_to
from kernelgate_service.runs import rules
from kernelgate_service.runs.states import UNSUCCESSFUL, Event, Verdict
from kernelgate_service.web.access.lookup import Id
from kernelgate_service.web.api import actions, cases, run_search, runs

router = APIRouter()

_BLAME_ORDER = (
    Verdict.NEW,
    Verdict.UPSTREAM,
    Verdict.INFRASTRUCTURE,
    Verdict.PRE_EXISTING,
    Verdict.FLAKY,
    None,
)


@router.get("/pulls/{owner}/{name}/{number}")
def pull_request(screen: ScreenDep, owner: str, name: str, number: Id) -> Response:
    wanted = run_search.RunFilter(f"{owner}/{name}", number, event=Event.PULL_REQUEST, limit=1)
    with screen.service.database.read() as session:
        latest = run_search.list_headings(session, screen.viewer, wanted).items
    if not latest:
        raise HTTPException(404, "That pull request has no runs, or you may not see them.")
    return _show(screen, latest[0].id)


@router.get("/runs/{run_id}")
def run(screen: ScreenDep, run_id: Id) -> Response:
    return _show(screen, run_id)


def _show(screen: Screen, run_id: int) -> Response:
    viewer, history = screen.viewer, None
    with screen.service.database.read() as session:
        view = runs.get_run(session, viewer, run_id)
        tests = cases.of_run(session, viewer, run_id)
        if view.pr_number is not None:
            wanted = run_search.RunFilter(view.repository, view.pr_number, limit=10)
            history = run_search.list_runs(session, viewer, wanted)
    unsuccessful = sorted(
        (job for job in view.jobs if job.state in UNSUCCESSFUL),
        key=lambda job: (not _blocks(job), _BLAME_ORDER.index(job.verdict)),
    )
    return screen.render(
        "run.html",
        run=view,
        graph=job_graph.lay_out(view.jobs),
        unsuccessful=unsuccessful,
        blocking=[job for job in unsuccessful if _blocks(job)],
        history=history,
        tests={each.job_id: each for each in tests},
    )


def _blocks(job: runs.JobView) -> bool:
    return job.required and rules.went_wrong(job)


@router.get("/runs/{run_id}/jobs.csv")
def export_jobs(screen: ScreenDep, run_id: Id) -> Response:
    with screen.service.database.read() as session:
        jobs = runs.get_run(session, screen.viewer, run_id).jobs
    fields = [*runs.JobState.model_fields, "skipped_by", "detail"]
    return spreadsheet.export_fields(f"run-{run_id}-jobs", fields, jobs)


@router.post("/runs/{run_id}/rerun")
def rerun(
    screen: ScreenDep,
    run_id: Id,
    job: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "",
) -> Response:
    with suppress(actions.AlreadyDone):  # The page that follows shows how things are.
        actions.rerun(screen.service, screen.viewer, run_id, job)
    return go_to(back or f"/runs/{run_id}")


@router.post("/runs/{run_id}/cancel")
def cancel(
    screen: ScreenDep,
    run_id: Id,
    job: Annotated[str, Form()] = "",
    back: Annotated[str, Form()] = "",
) -> Response:
    with suppress(actions.AlreadyDone):
        actions.cancel(screen.service, screen.viewer, run_id, job)
    return go_to(back or f"/runs/{run_id}")
