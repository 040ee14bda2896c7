"""Flaky tests, ranked by what they cost."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.api import flaky

router = APIRouter()

Wanted = Annotated[flaky.FlakyFilter, Depends()]

_ROWS = 30
_EXPORTED = ["repository", "job", "pool", "variant", "name", "flakes", "runs", "rate"]
_EXPORTED += ["rate_low", "rate_high", "device_hours", "first_seen", "last_seen"]


@router.get("/flaky")
def show_flaky(screen: ScreenDep, wanted: Wanted) -> Response:
    if "limit" not in screen.query:
        wanted = replace(wanted, limit=_ROWS)
    with screen.service.database.read() as session:
        page = flaky.list_flaky(session, screen.viewer, wanted)
        held = flaky.list_quarantines(session, screen.viewer, wanted)
    return screen.render("flaky.html", tests=page.items, following=page.next, quarantines=held)


@router.get("/quarantines.csv")
def export_quarantines(screen: ScreenDep, wanted: Wanted) -> Response:
    with screen.service.database.read() as session:
        held = flaky.list_quarantines(session, screen.viewer, wanted)
    return spreadsheet.export_fields("quarantines", list(flaky.QuarantineView.model_fields), held)


@router.get("/flaky.csv")
def export_flaky(screen: ScreenDep, wanted: Wanted) -> Response:
    whole = replace(wanted, cursor=None, limit=spreadsheet.MAX_ROWS + 1)
    with screen.service.database.read() as session:
        tests = flaky.list_flaky(session, screen.viewer, whole).items
    rows = (
        [
            *(getattr(test, field) for field in _EXPORTED),
            test.quarantine and test.quarantine.since,
            test.quarantine and test.quarantine.owner,
        ]
        for test in tests
    )
    return spreadsheet.export("flaky", [*_EXPORTED, "quarantined_since", "owner"], rows)
