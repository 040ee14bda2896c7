"""What was let through: skipped jobs, and expected failures."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.api import expectations, skips
from kernelgate_service.api.paging import MAX_LIMIT, Cursor, Limit, Text

router = APIRouter()

Wanted = Annotated[skips.SkipFilter, Depends()]


@router.get("/skips")
def show_skips(screen: ScreenDep, wanted: Wanted) -> Response:
    with screen.service.database.read() as session:
        view = skips.get_skips(session, screen.viewer, wanted)
    return screen.render("skips.html", view=view, wanted=wanted)


@router.get("/skips.csv")
def export_skips(screen: ScreenDep, wanted: Wanted) -> Response:
    with screen.service.database.read() as session:
        found = spreadsheet.every_item(
            lambda cursor: skips.list_skips(
                session, screen.viewer, replace(wanted, cursor=cursor, limit=MAX_LIMIT)
            )
        )
        return spreadsheet.export_fields("skips", list(skips.Skip.model_fields), found)


@router.get("/expectations")
def show_expectations(
    screen: ScreenDep, repository: Text = None, cursor: Cursor = None, limit: Limit = 50
) -> Response:
    with screen.service.database.read() as session:
        page = expectations.list_expectations(session, screen.viewer, repository, cursor, limit)
    return screen.render("expectations.html", page=page)


@router.get("/expectations.csv")
def export_expectations(screen: ScreenDep, repository: Text = None) -> Response:
    with screen.service.database.read() as session:
        page = expectations.list_expectations(
            session, screen.viewer, repository, None, spreadsheet.MAX_ROWS + 1
        )
    fields = list(expectations.Expectation.model_fields)
    return spreadsheet.export_fields("expectations", fields, page.items)
