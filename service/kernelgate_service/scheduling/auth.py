"""The token behind a worker's request."""

from collections.abc import Collection
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from sqlalchemy import select

from kernelgate_service.context import service_of
from kernelgate_service.core.database.base import table_of
from kernelgate_service.core.database.engine import Database
from kernelgate_service.runs.fleet import pools
from kernelgate_service.runs.fleet.tables import Token

_TOKENS = select(table_of(Token)).where(pools.IS_LIVE_TOKEN)


def secret_hash(request: Request) -> str:
    return pools.digest(request.headers.get("authorization", "").removeprefix("Bearer ").strip())


def unknown_token() -> HTTPException:
    detail = "This worker token is missing, unknown or revoked."
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def live_tokens(database: Database, secret_hashes: Collection[str]) -> dict[str, Token]:
    """Copies, which are in no session."""
    rows = database.execute(_TOKENS, {"secret_hashes": [*secret_hashes]})
    return {row.secret_hash: Token(**row._mapping) for row in rows}


def bearer(request: Request) -> Token:
    for token in live_tokens(service_of(request).database, [secret_hash(request)]).values():
        return token
    raise unknown_token()


WorkerToken = Annotated[Token, Depends(bearer)]
