"""Pools, workers and cards."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from kernelgate_dashboards import spreadsheet
from kernelgate_dashboards.screen import Screen, ScreenDep, go_to
from kernelgate_service.web.access.lookup import Id
from kernelgate_service.web.api import actions, fleet
from kernelgate_service.web.api.paging import Cursor, Limit, Text

router = APIRouter()


def _fleet(screen: Screen, pool: str | None, cursor: int | None, limit: int) -> fleet.FleetView:
    service = screen.service
    with service.database.read() as session:
        return fleet.get_fleet(session, service.settings, screen.viewer, pool, cursor, limit)


@router.get("/fleet")
def show(
    screen: ScreenDep, pool: Text = None, cursor: Cursor = None, limit: Limit = 50
) -> Response:
    return screen.render("fleet.html", fleet=_fleet(screen, pool, cursor, limit))


@router.get("/pools.csv")
def export_pools(screen: ScreenDep, pool: Text = None) -> Response:
    pools = _fleet(screen, pool, None, 1).pools
    return spreadsheet.export_fields("pools", list(fleet.PoolView.model_fields), pools)


@router.get("/cards.csv")
def export_cards(screen: ScreenDep, pool: Text = None) -> Response:
    return spreadsheet.export(
        "cards",
        ["worker", "pools", "state", "card", "model", "healthy", "problem", "busy"],
        (
            [w.name, " ".join(w.pools), w.state, c.id, c.model, c.healthy, c.problem, c.busy]
            for w in _fleet(screen, pool, None, spreadsheet.MAX_ROWS).workers.items
            for c in w.cards
        ),
    )


@router.post("/workers/{worker_id}/drain")
def drain(
    screen: ScreenDep,
    worker_id: Id,
    draining: Annotated[bool, Form()] = True,
    back: Annotated[str, Form()] = "/fleet",
) -> Response:
    actions.drain(screen.service, screen.viewer, worker_id, draining)
    return go_to(back)
