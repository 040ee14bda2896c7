"""Skipped jobs, and who skips them."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.api import skips
from kernelgate_service.web.api.paging import MAX_LIMIT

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


@router.get("/skips/totals.csv")
def export_totals(screen: ScreenDep, wanted: Wanted) -> Response:
    with screen.service.database.read() as session:
        view = skips.get_skips(session, screen.viewer, wanted)
    rows = (
        [of, *dict(habit).values()]
        for of, habits in (("label", view.labels), ("person", view.people))
        for habit in habits
    )
    return spreadsheet.export("skip-totals", ["of", *skips.Habit.model_fields], rows)
