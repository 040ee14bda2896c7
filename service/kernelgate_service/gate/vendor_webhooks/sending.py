"""Delivering each webhook's messages, in order, and trying again for a day."""

import hmac
import logging
from datetime import timedelta

import httpx
from sqlalchemy import delete, func, select

from kernelgate_service.context import Service
from kernelgate_service.core import clock
from kernelgate_service.core.settings import WebhookSettings
from kernelgate_service.gate.vendor_webhooks.tables import Message, key_of

SIGNATURE_HEADER = "X-Kernelgate-Signature-256"

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 10
_FIRST_WAIT = timedelta(seconds=30)
_MOST_DOUBLINGS = 7
_GIVE_UP_AFTER = timedelta(days=1)


def send_due(service: Service) -> bool:
    webhooks = {key_of(webhook): webhook for webhook in service.settings.webhooks}
    oldest = select(func.min(Message.id)).group_by(Message.webhook)
    due = select(Message).where(Message.id.in_(oldest), Message.due_at <= clock.now())
    with service.database.read() as session:
        messages = session.scalars(due).all()
    for message in messages:
        webhook = webhooks.get(message.webhook)  # It may have left the configuration.
        problem = webhook and _post(webhook, message.body.encode())
        again = bool(problem) and clock.now() - message.created_at < _GIVE_UP_AFTER
        if webhook and problem:
            ending = "it will be tried again" if again else "the message is dropped"
            _log.warning("the webhook of %s %s; %s", webhook.vendor, problem, ending)
        with service.database.write() as session:
            if again:
                kept = session.get_one(Message, message.id)
                kept.due_at = clock.now() + _FIRST_WAIT * 2 ** min(kept.tries, _MOST_DOUBLINGS)
                kept.tries += 1
            else:
                session.execute(delete(Message).filter_by(id=message.id))
    return bool(messages)


def _post(webhook: WebhookSettings, body: bytes) -> str | None:
    """What went wrong, in words that leave out the address."""
    signature = hmac.new(webhook.secret.encode(), body, "sha256").hexdigest()
    headers = {"Content-Type": "application/json", SIGNATURE_HEADER: f"sha256={signature}"}
    try:  # As a stream, so that the answer's body is never read.
        with httpx.stream(
            "POST", webhook.url, content=body, headers=headers, timeout=_TIMEOUT_SECONDS
        ) as answer:
            return None if answer.is_success else f"answered {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"cannot be reached ({type(error).__name__})"
