"""The HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect

from kernelgate_service.body_limit import BodyLimit
from kernelgate_service.context import Service
from kernelgate_service.discovery import modules_named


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
    app.add_middleware(BodyLimit)
    app.add_exception_handler(OperationalError, _database_is_down)
    app.add_exception_handler(ClientDisconnect, _client_left)

    @app.get("/healthz")
    def health() -> dict[str, str]:
        with service.database.read() as session:
            session.execute(select(1))
        return {"status": "ok"}

    for module in modules_named("routes"):
        if router := getattr(module, "router", None):
            app.include_router(router)
        # Routes are tried in order, and those that take hundreds of requests a second go first.
        if busy := getattr(module, "busy_router", None):
            app.router.routes[:0] = busy.routes
    return app


async def _database_is_down(_request: Request, _error: Exception) -> JSONResponse:
    detail = "The database is not answering; try again shortly."
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "2"})


async def _client_left(_request: Request, _error: Exception) -> JSONResponse:
    return JSONResponse({"detail": "The request was cut short."}, 400)
