"""The webhook: verify, store, answer."""

import asyncio
import hmac
import json
from typing import Any
from urllib.parse import parse_qs

from fastapi import APIRouter, HTTPException, Request
from starlette.requests import ClientDisconnect

from kernelgate_service.context import Service, service_of
from kernelgate_service.gate.events import is_wanted

MAX_BODY_BYTES = 25 * 2**20  # GitHub sends nothing larger.
_MAX_HEADER_LENGTH = 200
_QUICK_BYTES = 2**17  # Storing this takes less time than handing it to a thread and back.

router = APIRouter()


@router.post("/webhooks/github", status_code=202, tags=["github"])
async def receive(request: Request) -> dict[str, str]:
    """Takes a delivery from GitHub, as JSON or form-encoded."""
    service = service_of(request)
    github = service.settings.github
    if github is None:
        raise HTTPException(404, "kernelgate.toml has no [github] section.")
    body = await _bounded_body(request)
    digest = hmac.digest(github.webhook_secret.encode(), body, "sha256").hex()
    given = request.headers.get("x-hub-signature-256", "")
    if not hmac.compare_digest(f"sha256={digest}".encode(), given.encode()):
        raise HTTPException(401, "X-Hub-Signature-256 does not match the webhook secret.")
    event = request.headers.get("x-github-event", "")
    guid = request.headers.get("x-github-delivery") or f"{event}:{digest}"
    if not event or max(len(event), len(guid)) > _MAX_HEADER_LENGTH:
        raise HTTPException(400, "X-GitHub-Event or X-GitHub-Delivery is missing or too long.")
    if len(body) <= _QUICK_BYTES:
        return {"status": _store(service, guid, event, body)}
    # Not in the routes' own threads, which may all be waiting for the database.
    return {"status": await asyncio.to_thread(_store, service, guid, event, body)}


async def _bounded_body(request: Request) -> bytes:
    too_large = HTTPException(413, "A delivery may have 25 MB at most.", {"Connection": "close"})
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The delivery was cut short.") from None
    return bytes(body)


def _store(service: Service, guid: str, event: str, body: bytes) -> str:
    payload: Any
    try:
        if not body.lstrip().startswith(b"{"):
            body = parse_qs(body.decode(), max_num_fields=10)["payload"][0].encode()
        payload = json.loads(body)
    except (ValueError, KeyError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise HTTPException(400, "The body is not a JSON object, or a form with one as `payload`.")
    if not is_wanted(event, payload):
        return "ignored"
    try:
        service.spool.keep(guid, event, body)
    except OSError as error:
        raise HTTPException(507, f"The delivery could not be stored: {error.strerror}.") from None
    return "stored"
