"""The token behind a worker's request."""

from typing import Annotated

from fastapi import Depends, Header, HTTPException
from sqlalchemy.orm import Session

from kernelgate_service.context import ServiceDep
from kernelgate_service.fleet import pools
from kernelgate_service.fleet.tables import Token


def bearer(session: Session, authorization: str) -> Token:
    token = pools.find_token(session, authorization.removeprefix("Bearer ").strip())
    if token is None:
        detail = "This worker token is missing, unknown or revoked."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
    return token


def _authenticate(service: ServiceDep, authorization: Annotated[str, Header()] = "") -> Token:
    with service.database.read() as session:
        return bearer(session, authorization)


WorkerToken = Annotated[Token, Depends(_authenticate)]
