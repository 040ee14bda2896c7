"""Two runs compared."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.api import comparing

router = APIRouter()

Compared = Annotated[comparing.CompareFilter, Depends()]


@router.get("/compare")
def compare(screen: ScreenDep, wanted: Compared) -> Response:
    with screen.service.database.read() as session:
        view = comparing.compare(session, screen.viewer, wanted)
    return screen.render("compare.html", view=view)


@router.get("/compare.csv")
def export_comparison(screen: ScreenDep, wanted: Compared) -> Response:
    whole = replace(wanted, cursor=None, limit=spreadsheet.MAX_ROWS + 1)
    with screen.service.database.read() as session:
        found = comparing.compare(session, screen.viewer, whole).differences.items
    return spreadsheet.export_fields("compare", ["change", "job", "name", "before", "after"], found)


@router.get("/compare/jobs.csv")
def export_jobs(screen: ScreenDep, wanted: Compared) -> Response:
    with screen.service.database.read() as session:
        jobs = comparing.compare(session, screen.viewer, replace(wanted, limit=1)).jobs
    rows = ([job.job, *map(job.changes.get, comparing.CHANGES)] for job in jobs)
    return spreadsheet.export("compared-jobs", ["job", *comparing.CHANGES], rows)
