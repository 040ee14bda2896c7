"""Home, and the list of runs."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.runs.states import Event, State
from kernelgate_service.web.api import overview, run_search, runs, scores
from kernelgate_service.web.api.paging import MAX_LIMIT, Cursor

router = APIRouter()

Wanted = Annotated[run_search.RunFilter, Depends()]


@router.get("/")
def home(screen: ScreenDep, cursor: Cursor = None) -> Response:
    service, viewer = screen.service, screen.viewer
    with service.database.read() as session:
        view = overview.get_overview(session, service.settings, viewer, cursor)
        latest = run_search.list_runs(session, viewer, run_search.RunFilter(limit=10))
        targets = scores.targets(session, service.settings, viewer, scores.Source())
    return screen.render("home.html", overview=view, runs=latest.items, targets=targets)


@router.get("/runs")
def list_runs(screen: ScreenDep, wanted: Wanted) -> Response:
    with screen.service.database.read() as session:
        page = run_search.list_runs(session, screen.viewer, wanted)
    return screen.render(
        "runs.html", runs=page, limit=wanted.limit, states=list(State), events=list(Event)
    )


@router.get("/runs.csv")
def export_runs(screen: ScreenDep, wanted: Wanted) -> Response:
    with screen.service.database.read() as session:
        found = spreadsheet.every_item(
            lambda cursor: run_search.list_headings(
                session, screen.viewer, replace(wanted, cursor=cursor, limit=MAX_LIMIT)
            )
        )
        return spreadsheet.export_fields("runs", list(runs.RunHeading.model_fields), found)
