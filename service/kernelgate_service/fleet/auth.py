"""The token behind a worker's request."""

from typing import Annotated

from fastapi import Depends, Header, HTTPException
from sqlalchemy.orm import Session

from kernelgate_service.context import ServiceDep
from kernelgate_service.fleet import pools
from kernelgate_service.fleet.tables import Token


def secret_in(authorization: str) -> str:
    return authorization.removeprefix("Bearer ").strip()


def unknown_token() -> HTTPException:
    detail = "This worker token is missing, unknown or revoked."
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def bearer(session: Session, authorization: str) -> Token:
    if token := pools.find_token(session, secret_in(authorization)):
        return token
    raise unknown_token()


def _authenticate(service: ServiceDep, authorization: Annotated[str, Header()] = "") -> Token:
    with service.database.read() as session:
        return bearer(session, authorization)


WorkerToken = Annotated[Token, Depends(_authenticate)]
