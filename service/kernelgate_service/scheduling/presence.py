"""Where a worker reports for duty."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from kernelgate_service.context import service_of
from kernelgate_service.runs.fleet import workers
from kernelgate_service.scheduling import doorbell
from kernelgate_service.scheduling.answering import promptly
from kernelgate_service.scheduling.auth import bearer
from kernelgate_workers.protocol.messages import PREFIX, Orders, Presence

router = APIRouter(prefix=PREFIX, include_in_schema=False)


@router.post("/presence")
async def presence(request: Request) -> Response:
    return await promptly(_orders, request, await request.body())


def _orders(request: Request, body: bytes) -> Orders:
    service, token = service_of(request), bearer(request)
    try:
        presence = Presence.model_validate_json(body)
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_input=False)) from None
    if foreign := sorted(set(presence.pools) - set(token.pools)):
        raise HTTPException(
            403, f"This token is for {', '.join(token.pools)}, not for {', '.join(foreign)}."
        )
    pools = presence.pools or token.pools
    return Orders(
        pools=pools,
        brokers=doorbell.worker_access(service, token, pools),
        presence_seconds=service.settings.fleet.presence_seconds,
        draining=workers.report(service, token, presence),
    )
