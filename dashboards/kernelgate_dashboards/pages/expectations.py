"""Expected failures, oldest first."""

from fastapi import APIRouter, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.api import expectations
from kernelgate_service.web.api.paging import Cursor, Limit, Text

router = APIRouter()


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
    # The optional ones come last, so that no column has moved since they were added.
    known = expectations.Expectation.model_fields
    fields = [*sorted(known, key=lambda field: not known[field].is_required()), "expired"]
    rows = (
        [
            _classes(entry.classes) if field == "classes" else getattr(entry, field)
            for field in fields
        ]
        for entry in page.items
    )
    return spreadsheet.export("expectations", fields, rows)


def _classes(classes: dict[str, str]) -> str:
    return "; ".join(f"{axis}={labels}" for axis, labels in classes.items())
