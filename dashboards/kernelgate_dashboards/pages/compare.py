"""Two runs compared."""

import re
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.api import comparing, run_search
from kernelgate_service.web.api.paging import Cursor, Limit, Text

router = APIRouter()

Compared = Annotated[comparing.CompareFilter, Depends()]


@router.get("/compare")
def compare(
    screen: ScreenDep,
    base: Text = None,
    head: Text = None,
    job: Text = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """The form stays, with what was typed, beside the reason for a refusal."""
    view, status, problem = None, 200, ""
    numbers = [text.strip().removeprefix("#") for text in (base, head) if text]
    with screen.service.database.read() as session:
        recent = run_search.list_headings(session, screen.viewer, run_search.RunFilter(limit=30))
        try:
            if not all(re.fullmatch("[0-9]{1,18}", number) for number in numbers):
                raise HTTPException(422, "A run is named by its number, such as 12.")
            if len(numbers) == 2:
                wanted = comparing.CompareFilter(
                    int(numbers[0]), int(numbers[1]), job, cursor, limit
                )
                view = comparing.compare(session, screen.viewer, wanted)
        except HTTPException as refusal:
            status, problem = 200 if screen.partial else refusal.status_code, refusal.detail
    return screen.render("compare.html", status, view=view, problem=problem, recent=recent.items)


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
