"""Answering a worker's presence. Nearly every one says what the last did."""

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from kernelgate_service.context import Service, service_of
from kernelgate_service.core.batching import Batched
from kernelgate_service.runs.fleet import workers
from kernelgate_service.runs.fleet.tables import Token
from kernelgate_service.scheduling import auth, notifications
from kernelgate_workers.protocol.messages import Orders, Presence


async def answer(request: Request) -> Orders:
    service = service_of(request)
    found = await _REPEATS.ask(service, (auth.secret_hash(request), await request.body()))
    if isinstance(found, Exception):
        raise found
    return found if isinstance(found, Orders) else await run_in_threadpool(_note, service, *found)


def _answer_repeats(
    service: Service, asked: list[tuple[str, bytes]]
) -> list[Orders | Exception | tuple[Token, Presence]]:
    """One that brings news is only read."""
    tokens = auth.live_tokens(service.database, {secret_hash for secret_hash, _ in asked})
    read = [_read(tokens.get(secret_hash), body) for secret_hash, body in asked]
    sound = [each for each in read if isinstance(each, tuple)]
    draining = workers.note_repeats(service.database, service.settings.fleet, sound)
    return [
        _orders(service, *each, draining[key])
        if isinstance(each, tuple) and (key := (each[0].id, each[1].worker)) in draining
        else each
        for each in read
    ]


_REPEATS = Batched(_answer_repeats, 0.1)


def _read(token: Token | None, body: bytes) -> tuple[Token, Presence] | Exception:
    if token is None:
        return auth.unknown_token()
    try:
        presence = Presence.model_validate_json(body)
    except ValidationError as error:
        return RequestValidationError(error.errors(include_input=False))
    if foreign := sorted(set(presence.pools) - set(token.pools)):
        why = f"This token is for {', '.join(token.pools)}, not for {', '.join(foreign)}."
        return HTTPException(403, why)
    return token, presence


def _note(service: Service, token: Token, presence: Presence) -> Orders:
    with service.database.write() as session:
        draining = workers.note_presence(session, token, presence, service.settings.fleet).draining
    return _orders(service, token, presence, draining)


def _orders(service: Service, token: Token, presence: Presence, draining: bool) -> Orders:
    pools = presence.pools or token.pools
    return Orders(
        pools=pools,
        brokers=notifications.worker_access(service, token, pools),
        presence_seconds=service.settings.fleet.presence_seconds,
        draining=draining,
    )
