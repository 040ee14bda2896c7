"""Where a worker reports for duty."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel

from kernelgate_service.context import service_of
from kernelgate_service.fleet import doorbell, workers
from kernelgate_service.fleet.auth import WorkerToken
from kernelgate_workers.protocol.messages import PREFIX, Orders, Presence

busy_router = APIRouter(prefix=PREFIX, include_in_schema=False)


def json_reply(message: BaseModel) -> Response:
    """FastAPI would check a returned model again, on another turn of a thread."""
    return Response(message.model_dump_json(), media_type="application/json")


@busy_router.post("/presence")
def presence(request: Request, token: WorkerToken, presence: Presence) -> Response:
    if foreign := sorted(set(presence.pools) - set(token.pools)):
        raise HTTPException(
            403, f"This token is for {', '.join(token.pools)}, not for {', '.join(foreign)}."
        )
    service = service_of(request)
    pools, draining = presence.pools or token.pools, workers.report(service, token, presence)
    return json_reply(
        Orders(
            pools=pools,
            brokers=doorbell.worker_access(service, token, pools),
            presence_seconds=service.settings.fleet.presence_seconds,
            draining=draining,
        )
    )
