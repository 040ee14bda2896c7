"""Signed deliveries, which a scenario can hold back, reorder, repeat or lose."""

import hashlib
import hmac
import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlencode

import httpx

from github_standin.records import Json

Receiver = Callable[[dict[str, str], bytes], int]


@dataclass
class Delivery:
    event: str
    payload: Json
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    status: int | None = None  # None until answered. GitHub never retries by itself.


class Webhooks:
    def __init__(self, secret: str) -> None:
        self.secret = secret
        self.form_encoded = False
        self.sent: list[Delivery] = []
        self._receiver: Receiver | None = None
        self._held: list[Delivery] | None = None

    def send_to(self, receiver: str | Receiver) -> None:
        """Deliver to a URL, or to a function of the headers and body that returns the status."""

        def post(headers: dict[str, str], body: bytes) -> int:
            try:
                with httpx.Client(trust_env=False, timeout=10) as http:
                    return http.post(str(receiver), headers=headers, content=body).status_code
            except httpx.TransportError:
                return 502

        self._receiver = post if isinstance(receiver, str) else receiver

    @contextmanager
    def held(self) -> Iterator[list[Delivery]]:
        """Collect deliveries instead of sending them. Those not passed to `deliver` are lost."""
        held: list[Delivery] = []
        self._held = held
        try:
            yield held
        finally:
            self._held = None

    def emit(self, event: str, payload: Json) -> None:
        delivery = Delivery(event, payload)
        if self._held is None:
            self.deliver(delivery)
        else:
            self._held.append(delivery)

    def deliver(self, delivery: Delivery) -> None:
        self.sent.append(delivery)
        if self._receiver:
            delivery.status = self._receiver(*self.request(delivery))

    def request(self, delivery: Delivery) -> tuple[dict[str, str], bytes]:
        text = json.dumps(delivery.payload, ensure_ascii=False)
        body = (urlencode({"payload": text}) if self.form_encoded else text).encode()
        signature = hmac.new(self.secret.encode(), body, hashlib.sha256).hexdigest()
        kind = "x-www-form-urlencoded" if self.form_encoded else "json"
        headers = {
            "Content-Type": f"application/{kind}",
            "User-Agent": "GitHub-Hookshot/standin",
            "X-GitHub-Delivery": delivery.id,
            "X-GitHub-Event": delivery.event,
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        return headers, body
