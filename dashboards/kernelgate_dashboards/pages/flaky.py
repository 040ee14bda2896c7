"""Flaky tests, ranked by what they cost."""

from fastapi import APIRouter, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.access.lookup import readable_repository
from kernelgate_service.api.paging import Cursor, Limit, Text
from kernelgate_service.flaky import queries

router = APIRouter()

_EXPORTED = ["repository", "job", "pool", "variant", "name", "flakes", "runs", "rate"]
_EXPORTED += ["rate_low", "rate_high", "device_hours", "first_seen", "last_seen"]


@router.get("/flaky")
def show_flaky(
    screen: ScreenDep,
    repository: Text = None,
    pool: Text = None,
    cursor: Cursor = None,
    limit: Limit = 30,
) -> Response:
    viewer, start = screen.viewer, cursor or 0
    repository = readable_repository(viewer, repository) if repository else None
    with screen.service.database.read() as session:
        found = queries.flaky_tests(session, viewer, repository, pool, start, limit + 1)
        held = [
            queries.view_of(session, each)
            for each in queries.visible_quarantines(session, viewer, repository)
            if not pool or each.pool in (None, pool)
        ]
    return screen.render(
        "flaky.html",
        tests=found[:limit],
        following=start + limit if len(found) > limit else None,
        quarantines=held,
    )


@router.get("/flaky.csv")
def export_flaky(screen: ScreenDep, repository: Text = None, pool: Text = None) -> Response:
    viewer = screen.viewer
    repository = readable_repository(viewer, repository) if repository else None
    with screen.service.database.read() as session:
        tests = queries.flaky_tests(session, viewer, repository, pool, 0, spreadsheet.MAX_ROWS + 1)
    rows = (
        [
            *(getattr(test, field) for field in _EXPORTED),
            test.quarantine and test.quarantine.since,
            test.quarantine and test.quarantine.owner,
        ]
        for test in tests
    )
    return spreadsheet.export("flaky", [*_EXPORTED, "quarantined_since", "owner"], rows)
