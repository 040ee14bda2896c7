"""One request to GitHub, and what its failure means."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import jwt

from kernelgate_service.core import clock
from kernelgate_service.core.settings import GitHubSettings
from kernelgate_service.github.errors import GitHubRejected, Unavailable

_HEADERS = {
    "Accept": "application/vnd.github+json",
    "Cache-Control": "no-cache",
    "User-Agent": "kernelgate",
    "X-GitHub-Api-Version": "2022-11-28",
}
_UNSTATED_WAIT_SECONDS = 60  # What GitHub asks for when a limit names no time.
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class NoAnswer(Unavailable):
    """The request timed out, or could not be sent."""


class BadCredentials(Unavailable):
    pass


class Connection:
    def __init__(self, settings: GitHubSettings, home: Path) -> None:
        self._app_id = settings.app_id
        self._key_file = home / (settings.private_key_file or home).expanduser()
        local = urlsplit(settings.api_url).hostname in _LOOPBACK
        self._http = httpx.Client(
            base_url=settings.api_url,
            headers=_HEADERS,
            timeout=settings.timeout_seconds,
            follow_redirects=True,  # To a repository that was renamed.
            trust_env=not local,
            # Loading the certificate store is slow, and plain HTTP has no use for it.
            verify=not (local and settings.api_url.startswith("http:")),
        )

    def send(
        self,
        method: str,
        path: str,
        token: str,
        body: Mapping[str, object] | None = None,
        query: Mapping[str, str | int] | None = None,
    ) -> httpx.Response:
        bearer = {"Authorization": f"Bearer {token}"}
        try:
            response = self._http.request(method, path, params=query, json=body, headers=bearer)
        except httpx.HTTPError as error:
            raise NoAnswer(f"GitHub did not answer: {error!r}") from None
        if response.is_error:
            raise _failure(response)
        return response

    def send_as_app(self, method: str, path: str) -> httpx.Response:
        start = int(time.time()) - 60  # GitHub's clock may be behind, and it allows ten minutes.
        claims = {"iss": str(self._app_id), "iat": start, "exp": start + 600}
        try:
            key = self._key_file.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise Unavailable(f"cannot read github.private_key_file: {error}") from None
        try:
            token = jwt.encode(claims, key, "RS256")
        except (jwt.InvalidKeyError, TypeError, AttributeError):  # Or encrypted, or public.
            raise Unavailable(f"{self._key_file} is not a private key in PEM form") from None
        return self.send(method, path, token)


def _failure(response: httpx.Response) -> Exception:
    status, headers = response.status_code, response.headers
    try:
        answer = response.json()
        message = f"{answer['message']} {answer.get('errors') or ''}".strip()[:300]
    except (ValueError, KeyError, TypeError):
        message = response.reason_phrase
    limited = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"
    if status == 429 or (status == 403 and (limited or "rate limit" in message.lower())):
        wait = timedelta(seconds=max(_seconds_to_wait(headers), 1))
        return Unavailable("GitHub is rate-limiting", clock.now() + wait)
    if status == 401:
        return BadCredentials(f"GitHub does not accept the credential: {message}")
    if status == 408 or (status >= 500 and status != 501):
        return Unavailable(f"GitHub answered {status}: {message}")
    return GitHubRejected(status, message)


def _seconds_to_wait(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        if "retry-after" in headers:
            return int(headers["retry-after"])
        if headers["x-ratelimit-remaining"] == "0":
            return int(headers["x-ratelimit-reset"]) - time.time()
    return _UNSTATED_WAIT_SECONDS
