"""Refuses a large request before it is read. FastAPI reads a body whole, even without a login."""

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelgate_workers.protocol.messages import PREFIX

MAX_BODY_BYTES = 2**20


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _streams_its_body(scope):
            return await self._app(scope, receive, send)
        seen = 0

        async def counted() -> Message:
            nonlocal seen
            message = await receive()
            seen += len(message.get("body", b""))
            if seen > MAX_BODY_BYTES:
                raise HTTPException(413, f"A request may hold {MAX_BODY_BYTES:,} bytes.")
            return message

        return await self._app(scope, counted, send)


def _streams_its_body(scope: Scope) -> bool:
    """These routes keep limits of their own."""
    path: str = scope["path"]
    return path.startswith("/webhooks/") or (scope["method"] == "PUT" and path.startswith(PREFIX))
