"""The token behind a worker's request."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from sqlalchemy import Executable, select

from kernelgate_service.context import service_of
from kernelgate_service.core.database.base import table_of
from kernelgate_service.runs.fleet import pools
from kernelgate_service.runs.fleet.tables import Token

_TOKEN = select(table_of(Token)).where(pools.IS_LIVE_TOKEN)


def ask_as_bearer(request: Request, query: Executable, **values: object) -> Any:
    """The row of a query that holds `pools.IS_LIVE_TOKEN`. Without one, the request is refused."""
    secret = request.headers.get("authorization", "").removeprefix("Bearer ").strip()
    values["secret_hash"] = pools.digest(secret)
    if rows := service_of(request).database.execute(query, values):
        return rows[0]
    detail = "This worker token is missing, unknown or revoked."
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def bearer(request: Request) -> Token:
    """A copy, which is in no session."""
    return Token(**ask_as_bearer(request, _TOKEN)._mapping)


WorkerToken = Annotated[Token, Depends(bearer)]
