"""The matrix, and one op."""

from dataclasses import replace
from operator import attrgetter
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import ScreenDep
from kernelgate_service.web.api import matrix, scores

router = APIRouter()

Wanted = Annotated[matrix.MatrixFilter, Depends()]
OpWanted = Annotated[matrix.OpFilter, Depends()]
Source = Annotated[scores.Source, Depends()]

_CELL_COLUMNS = ["repository", "vendor", "backend", "variant", "state", "conforming", "applicable"]
_CELL_COLUMNS += ["job"]


@router.get("/matrix")
def show_matrix(screen: ScreenDep, wanted: Wanted) -> Response:
    service = screen.service
    with service.database.read() as session:
        view = matrix.get_matrix(session, service.settings, screen.viewer, wanted)
    return screen.render("matrix.html", matrix=view, wanted=wanted, op_states=matrix.OP_STATES)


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


@router.get("/scores.csv")
def export_scores(screen: ScreenDep, source: Source) -> Response:
    service = screen.service
    with service.database.read() as session:
        targets = scores.targets(session, service.settings, screen.viewer, source)
    of_target = ["repository", "branch", "vendor", "backend", "variant"]
    of_run = ["run_id", "sha", "at", "profile", "score"]
    rows = (
        [*attrgetter(*of_target)(target), *attrgetter(*of_run)(score), target.job]
        for target in targets
        for score in target.scores
    )
    return spreadsheet.export("scores", [*of_target, *of_run, "job"], rows)


@router.get("/ops/{op:path}")
def show_op(screen: ScreenDep, op: str, wanted: OpWanted) -> Response:
    service = screen.service
    with service.database.read() as session:
        view = matrix.get_op(session, service.settings, screen.viewer, op, wanted)
    return screen.render("op.html", view=view, wanted=wanted)


@router.get("/op.csv")
def export_op(screen: ScreenDep, op: str, wanted: OpWanted) -> Response:
    service = screen.service
    with service.database.read() as session:
        view = matrix.get_op(session, service.settings, screen.viewer, op, wanted)
    rows = (
        [row.kind, row.dtype, *_cell_row(column, cell)]
        for row in view.rows
        for column, cell in zip(view.columns, row.cells, strict=True)
    )
    return spreadsheet.export("op", ["kind", "dtype", *_CELL_COLUMNS], rows)


def _cell_row(target: scores.Target, cell: matrix.Cell) -> list[object]:
    names = [target.repository, target.vendor, target.backend, target.variant]
    return [*names, cell.state, cell.conforming, cell.applicable, target.job]
