"""Flaky tests, ranked by what they cost."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep, go_to
from kernelgate_service.web.access.lookup import Id
from kernelgate_service.web.api import flaky, quarantining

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


@router.post("/quarantines")
def quarantine(
    screen: ScreenDep,
    repository: Annotated[str, Form(max_length=200)],
    test: Annotated[str, Form(max_length=2000)],
    reason: Annotated[str, Form()] = "",
    pool: Annotated[str, Form(max_length=100)] = "",
    back: Annotated[str, Form()] = "/flaky",
) -> Response:
    asked = quarantining.QuarantineRequest(
        repository=repository, test=test, reason=reason, pool=pool or None
    )
    quarantining.add(screen.service, screen.viewer, asked)
    return go_to(back)


@router.post("/quarantines/{quarantine_id}/release")
def release(
    screen: ScreenDep,
    quarantine_id: Id,
    repository: Annotated[str, Form()],
    test: Annotated[str, Form()],
    back: Annotated[str, Form()] = "/flaky",
) -> Response:
    quarantining.release(screen.service, screen.viewer, repository, test, quarantine_id)
    return go_to(back)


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
