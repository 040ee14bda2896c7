"""Errors as pages. Programs' routes keep the answers that they had."""

import inspect
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from kernelgate_dashboards.screen import Screen
from kernelgate_service.web.access.rights import Rights
from kernelgate_service.web.access.viewer import identify

_FOR_PROGRAMS = ("/api/", "/worker/", "/webhooks/", "/healthz", "/metrics")
_FAILED = "kernelgate failed to answer. Its log has the cause."


def install(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, OperationalError, Exception):
        app.add_exception_handler(kind, _handler(app.exception_handlers.get(kind, _plain_failure)))


def _plain_failure(_request: Request, _error: Exception) -> Response:
    return JSONResponse({"detail": _FAILED}, 500)


def _handler(for_programs: Any) -> Any:
    async def handle(request: Request, error: Exception) -> Any:
        if not request.scope["path"].startswith(_FOR_PROGRAMS):
            return await run_in_threadpool(_page, request, error)
        answer = for_programs(request, error)
        return await answer if inspect.isawaitable(answer) else answer

    return handle


def _page(request: Request, error: Exception) -> Response:
    status, message = _explain(error)
    screen = Screen(request, _viewer(request) if status < 500 else Rights())
    response = screen.render("error.html", status, code=status, message=message)
    if isinstance(error, HTTPException):  # Such as the challenge that makes a client sign in.
        response.headers.update(error.headers or {})
    if request.headers.get("HX-Trigger") == "filters":
        response.headers["HX-Redirect"] = screen.here()  # A reload would drop what was typed.
    elif screen.partial and status < 500:
        response.headers["HX-Refresh"] = "true"  # What it showed is gone, or no longer theirs.
    return response


def _viewer(request: Request) -> Rights:
    try:
        known: Rights | None = getattr(request.state, "viewer", None)
        return known or identify(request.app.state.service, request)
    except (HTTPException, OperationalError):
        return Rights()


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        unrouted = error.detail in ("Not Found", "Method Not Allowed")
        return error.status_code, "There is no page at this address." if unrouted else error.detail
    if isinstance(error, RequestValidationError):
        return 422, "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors())
    if isinstance(error, OperationalError):
        return 503, "The database is not answering; try again shortly."
    return 500, _FAILED
