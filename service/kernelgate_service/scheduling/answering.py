"""Answering the requests that every worker sends all the time."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import Response
from pydantic import BaseModel

from kernelgate_service.core.database.engine import BARE_CONNECTIONS

# Their own, so that no lease runs out behind slow pages or claims that wait for a run's lock.
_threads = ThreadPoolExecutor(BARE_CONNECTIONS, "beat")


def json_reply(message: BaseModel) -> Response:
    """FastAPI would check a returned model again."""
    return Response(message.model_dump_json(), media_type="application/json")


async def promptly(answer: Callable[..., BaseModel], *arguments: object) -> Response:
    loop = asyncio.get_running_loop()
    return json_reply(await loop.run_in_executor(_threads, answer, *arguments))
