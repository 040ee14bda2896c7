"""The matrix, an op, two runs compared, and badges."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import spreadsheet, wording
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_dashboards.templating import environment
from kernelgate_service.api import comparing, matrix, scores
from kernelgate_service.api.paging import Text

router = APIRouter()

Wanted = Annotated[matrix.MatrixFilter, Depends()]
Source = Annotated[scores.Source, Depends()]
Compared = Annotated[comparing.CompareFilter, Depends()]

_CELL_COLUMNS = ["repository", "vendor", "backend", "variant", "state", "conforming", "applicable"]
_BADGE_COLOURS = ((0.99, "#12703a"), (0.9, "#5c7408"), (0.7, "#935c00"), (0, "#bd1f33"))


@router.get("/matrix")
def show_matrix(screen: ScreenDep, wanted: Wanted) -> Response:
    service = screen.service
    with service.database.read() as session:
        view = matrix.get_matrix(session, service.settings, screen.viewer, wanted)
    return screen.render("matrix.html", matrix=view, wanted=wanted, standings=matrix.STANDINGS)


@router.get("/matrix.csv")
def export_matrix(screen: ScreenDep, wanted: Wanted) -> Response:
    service, whole = screen.service, replace(wanted, cursor=None, limit=spreadsheet.MAX_ROWS)
    with service.database.read() as session:
        view = matrix.get_matrix(session, service.settings, screen.viewer, whole)
    rows = (
        [row.op, row.family, *_cell_row(column, cell)]
        for row in view.rows.items
        for column, cell in zip(view.columns, row.cells, strict=True)
    )
    return spreadsheet.export("matrix", ["op", "family", *_CELL_COLUMNS], rows)


@router.get("/ops/{op:path}")
def show_op(screen: ScreenDep, op: str, source: Source) -> Response:
    service = screen.service
    with service.database.read() as session:
        view = matrix.get_op(session, service.settings, screen.viewer, op, source)
    return screen.render("op.html", view=view)


@router.get("/op.csv")
def export_op(screen: ScreenDep, op: str, source: Source) -> Response:
    service = screen.service
    with service.database.read() as session:
        view = matrix.get_op(session, service.settings, screen.viewer, op, source)
    rows = (
        [row.kind, row.dtype, *_cell_row(column, cell)]
        for row in view.rows
        for column, cell in zip(view.columns, row.cells, strict=True)
    )
    return spreadsheet.export("op", ["kind", "dtype", *_CELL_COLUMNS], rows)


def _cell_row(target: scores.Target, cell: matrix.Cell) -> list[object]:
    names = [target.repository, target.vendor, target.backend, target.variant]
    return [*names, cell.state, cell.conforming, cell.applicable]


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


@router.get("/badges/{vendor}.svg")
def badge(
    screen: ScreenDep, vendor: str, source: Source, backend: Text = None, variant: Text = None
) -> Response:
    service = screen.service
    with service.database.read() as session:
        targets = scores.targets(session, service.settings, screen.viewer, source)
    latest = [
        target.scores[0]
        for target in targets
        if target.vendor.lower() == vendor.lower()
        and target.backend == (backend or target.backend)
        and target.variant == (variant or "")
    ]
    total = sum(scores.applicable(each.counts) for each in latest)
    text, colour = "no results", "#586176"
    if total:
        share = sum(scores.conforming(each.counts) for each in latest) / total
        profiles = "/".join(sorted({each.profile[:20] for each in latest}))
        text = f"{wording.percent(share)} of {total:,} cases, {profiles}"
        colour = next(colour for least, colour in _BADGE_COLOURS if share >= least)
    template = environment("en").get_template("badge.svg")
    svg = template.render(label=f"{vendor[:64]} conformance", text=text, colour=colour)
    headers = {
        "Cache-Control": "no-store" if screen.viewer.name else "max-age=300",
        "Content-Security-Policy": "default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(svg, headers=headers, media_type="image/svg+xml")
