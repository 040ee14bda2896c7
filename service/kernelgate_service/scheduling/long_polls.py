"""Claims that wait for work. A token's claims look one at a time, and stop at an empty queue.

Otherwise each new job would send every idle card of its pool to fight for the same row.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from kernelgate_service.context import Service
from kernelgate_service.runs.attempts import queue_topic
from kernelgate_service.runs.fleet.tables import Token
from kernelgate_service.scheduling import claims
from kernelgate_service.scheduling.auth import bearer
from kernelgate_workers.protocol.messages import Claim

_RECHECK_SECONDS = 5  # A signal may be lost.


@dataclass
class Line:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    empty_at: float = 0  # When the latest look that found nothing queued began.


async def wait_for_work(
    request: Request, service: Service, token: Token, claim: Claim, line: Line
) -> int | None:
    deadline = time.monotonic() + claim.wait_seconds
    queued, loop = asyncio.Event(), asyncio.get_running_loop()
    topics = map(queue_topic, token.pools)
    with service.database.signals.listening(topics, lambda: loop.call_soon_threadsafe(queued.set)):
        async with line.turn:
            if await request.is_disconnected():  # A job leased to it would wait out its lease.
                return None
            found = await run_in_threadpool(claims.claim_next, service, token, claim)
        while not found and (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(queued.wait(), min(left, _RECHECK_SECONDS))
            news_at = time.monotonic() - (0 if queued.is_set() else _RECHECK_SECONDS)
            queued.clear()
            async with line.turn:
                if line.empty_at >= news_at:
                    continue
                if await request.is_disconnected():
                    break
                found = await run_in_threadpool(_look_again, request, service, claim, line)
    return found


def _look_again(request: Request, service: Service, claim: Claim, line: Line) -> int | None:
    started = time.monotonic()
    token = bearer(request)  # It may have been revoked during the wait.
    if not service.database.execute(claims.ANY_QUEUED, {"pools": token.pools}):
        line.empty_at = started
        return None
    return claims.claim_next(service, token, claim)
