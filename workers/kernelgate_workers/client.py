"""HTTP to the service. Each failure becomes one of three: try again, refused, or shut out."""

import ipaddress
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel, ValidationError

from kernelgate_workers.errors import WorkerError
from kernelgate_workers.protocol import messages

Reply = TypeVar("Reply", bound=BaseModel)

# An answer may wait on a large file being stored, or a large report being judged.
_TIMEOUT = httpx.Timeout(600, connect=10, write=60)


class Unavailable(Exception):
    """The same request may work later."""


class Untrusted(Unavailable):
    """The service's certificate did not verify."""


class ServiceRejected(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class ShutOut(WorkerError):
    """The token is unknown or revoked."""


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_url(url: str, allow_plaintext: bool) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise WorkerError(f"{url!r} is not an address like https://ci.example.org")
    if parts.scheme == "http" and not (allow_plaintext or is_loopback(url)):
        raise WorkerError(
            f"{url} would carry the token unencrypted: use https, or pass --allow-plaintext"
        )


class Client:
    def __init__(self, url: str, token: str, ca_file: Path | None = None) -> None:
        self.url = url.rstrip("/")
        self._http = httpx.Client(
            base_url=f"{self.url}{messages.PREFIX}/",
            headers={"Authorization": f"Bearer {token}"},
            verify=_trust(url, ca_file),
            trust_env=not is_loopback(url),  # The vendor's proxy cannot reach this machine.
            timeout=_TIMEOUT,
            limits=httpx.Limits(max_connections=None),
        )

    @contextmanager
    def stream(
        self, method: str, path: str, body: BaseModel | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        if body is not None:
            options["json"] = body.model_dump(mode="json")
        try:
            with self._http.stream(method, path, **options) as response:
                _check(response)
                yield response
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Untrusted(f"{self.url} has a certificate that is not trusted") from error
            raise Unavailable(str(error) or type(error).__name__) from error

    def send(self, method: str, path: str, body: BaseModel | None = None, **options: Any) -> bytes:
        with self.stream(method, path, body, **options) as response:
            return response.read()


def parse(reply: type[Reply], body: bytes) -> Reply:
    try:
        return reply.model_validate_json(body)
    except ValidationError as error:  # A proxy's page, or a service of another version.
        raise Unavailable(f"its answer is no {reply.__name__}") from error


def retry_pause(failures: int) -> float:
    return min(0.1 * 2.0 ** min(failures, 10), 3)


def _trust(url: str, ca_file: Path | None) -> ssl.SSLContext | bool:
    if ca_file is None:
        # Without TLS there is no need to spend time loading certificates.
        return urlsplit(url).scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise WorkerError(f"{ca_file} is not a readable PEM file of certificates") from error


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    status = response.status_code
    try:
        detail = str(response.json()["detail"])[:1000]
    except (ValueError, LookupError, TypeError):
        detail = f"{status} {response.reason_phrase}"
    if status == 401:
        raise ShutOut("the service does not know this token, or it was revoked")
    if status >= 500 or status in (408, 429):
        raise Unavailable(detail)
    if response.has_redirect_location:
        detail = f"it redirects to {response.headers['Location']}"
    raise ServiceRejected(status, detail)
