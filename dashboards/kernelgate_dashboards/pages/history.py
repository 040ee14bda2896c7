"""One test's history."""

from fastapi import APIRouter, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.api import flaky, history
from kernelgate_service.web.api.paging import Cursor, Limit, Text

router = APIRouter()


@router.get("/history")
def show_history(
    screen: ScreenDep,
    repository: str,
    name: str,
    pool: Text = None,
    cursor: Cursor = None,
    limit: Limit = 30,
) -> Response:
    with screen.service.database.read() as session:
        view = history.get_history(session, screen.viewer, repository, name, pool, cursor, limit)
        held = flaky.list_quarantines(session, screen.viewer, flaky.FlakyFilter(repository, pool))
    its = [each for each in held if each.name == name]
    return screen.render("history.html", view=view, quarantines=its)


@router.get("/history.csv")
def export_history(screen: ScreenDep, repository: str, name: str, pool: Text = None) -> Response:
    with screen.service.database.read() as session:
        view = history.get_history(
            session, screen.viewer, repository, name, pool, None, spreadsheet.MAX_ROWS + 1
        )
    fields = ["at", "status", "run_id", "job", "pool", "variant", "device", "commit", "pr_number"]
    return spreadsheet.export_fields("history", fields, view.sightings.items)


@router.get("/history/devices.csv")
def export_devices(screen: ScreenDep, repository: str, name: str, pool: Text = None) -> Response:
    with screen.service.database.read() as session:
        view = history.get_history(session, screen.viewer, repository, name, pool, None, 1)
    fields = ["pool", "variant", "device", "runs", "failures", "job"]
    return spreadsheet.export_fields("devices", fields, view.devices)
