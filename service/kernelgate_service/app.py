"""The HTTP application, with every router."""

from collections import defaultdict
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect

from kernelgate_service.context import Service
from kernelgate_service.gate import webhook
from kernelgate_service.operations import metrics
from kernelgate_service.scheduling import long_polls
from kernelgate_service.scheduling import routes as worker_routes
from kernelgate_service.web import schemas
from kernelgate_service.web.api import flaky_routes, result_routes
from kernelgate_service.web.api import routes as run_routes
from kernelgate_service.web.body_limit import BodyLimit
from kernelgate_service.web.wheels import routes as wheel_routes

# Tried in order, so those that take hundreds of requests a second go first.
ROUTERS = [
    webhook.router,
    worker_routes.router,
    run_routes.router,
    result_routes.router,
    flaky_routes.router,
    wheel_routes.router,
    schemas.router,
    metrics.router,
]


def create_app(service: Service) -> FastAPI:
    # FastAPI's own documentation pages load from a CDN, so only the schema is served.
    app = FastAPI(
        title="kernelgate",
        version=version("kernelgate"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.service = service
    app.state.claim_lines = defaultdict(long_polls.Line)  # By token.
    app.add_middleware(BodyLimit)
    app.add_exception_handler(OperationalError, _database_is_down)
    app.add_exception_handler(ClientDisconnect, _client_left)

    @app.get("/healthz")
    def health() -> dict[str, str]:
        with service.database.read() as session:
            session.execute(select(1))
        return {"status": "ok"}

    # Side by side, since each request would pay for going through an included router.
    app.router.routes[:0] = [route for router in ROUTERS for route in router.routes]
    return app


async def _database_is_down(_request: Request, _error: Exception) -> JSONResponse:
    detail = "The database is not answering; try again shortly."
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "2"})


async def _client_left(_request: Request, _error: Exception) -> JSONResponse:
    return JSONResponse({"detail": "The request was cut short."}, 400)
