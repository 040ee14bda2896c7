"""Where a worker reports for duty."""

from fastapi import APIRouter, HTTPException

from kernelgate_service.context import ServiceDep
from kernelgate_service.fleet import doorbell, workers
from kernelgate_service.fleet.auth import WorkerToken
from kernelgate_workers.protocol.messages import PREFIX, Orders, Presence

router = APIRouter(prefix=PREFIX, include_in_schema=False)


@router.post("/presence")
def presence(service: ServiceDep, token: WorkerToken, presence: Presence) -> Orders:
    if foreign := sorted(set(presence.pools) - set(token.pools)):
        raise HTTPException(
            403, f"This token is for {', '.join(token.pools)}, not for {', '.join(foreign)}."
        )
    with service.database.write() as session:
        worker = workers.note_presence(session, token, presence, service.settings.fleet)
        return Orders(
            pools=worker.pools,
            brokers=doorbell.worker_access(service, session, token, worker.pools),
            presence_seconds=service.settings.fleet.presence_seconds,
            draining=worker.draining,
        )
