"""One request to GitHub, through githubkit. Imported late: githubkit takes a second to load."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx
from githubkit import AppAuthStrategy, GitHubCore, UnauthAuthStrategy
from githubkit.cache import MemCacheStrategy
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed

from kernelgate_service.core import clock
from kernelgate_service.core.settings.github import GitHubSettings
from kernelgate_service.github.errors import Refused, Unavailable

_API_VERSION = "2022-11-28"
_UNSTATED_WAIT = timedelta(minutes=1)  # What GitHub asks for when a limit names no time.
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class NoAnswer(Unavailable):
    """The request timed out, or could not be sent."""


class BadCredentials(Unavailable):
    pass


class _KeptOpen(GitHubCore[Any]):
    """githubkit opens a connection for each request unless one thread holds it open."""

    @cached_property
    def _client(self) -> httpx.Client:
        return self._create_sync_client()

    @contextmanager
    def get_sync_client(self) -> Iterator[httpx.Client]:
        yield self._client


class Connection:
    def __init__(self, settings: GitHubSettings, private_key: str | None = None) -> None:
        """With a key, requests are signed as the App itself."""
        local = urlsplit(settings.api_url).hostname in _LOOPBACK
        self._github = _KeptOpen(
            AppAuthStrategy(settings.app_id, private_key) if private_key else UnauthAuthStrategy(),
            base_url=settings.api_url,
            user_agent="kernelgate",
            timeout=settings.timeout_seconds,
            trust_env=not local,
            # Loading the certificate store is slow, and plain HTTP has no use for it.
            ssl_verify=not (local and settings.api_url.startswith("http:")),
            cache_strategy=MemCacheStrategy(),
            http_cache=False,
            auto_retry=False,
        )

    def send(
        self,
        method: str,
        path: str,
        token: str | None = None,
        body: Mapping[str, object] | None = None,
        query: Mapping[str, str | int] | None = None,
    ) -> httpx.Response:
        headers = {"X-GitHub-Api-Version": _API_VERSION}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        try:
            answer = self._github.request(method, path, params=query, json=body, headers=headers)
        except RateLimitExceeded as error:
            wait = max(error.retry_after, timedelta(seconds=1))
            raise Unavailable("GitHub is rate-limiting", clock.now() + wait) from None
        except RequestFailed as error:
            raise _failure(error.response.raw_response) from None
        except RequestError as error:
            raise NoAnswer(f"GitHub did not answer: {error.exc!r}") from None
        return answer.raw_response


def _failure(response: httpx.Response) -> Exception:
    status = response.status_code
    try:
        answer = response.json()
        message = f"{answer['message']} {answer.get('errors') or ''}".strip()[:300]
    except (ValueError, KeyError, TypeError):
        message = response.reason_phrase
    if status == 429 or (status == 403 and "rate limit" in message.lower()):
        return Unavailable("GitHub is rate-limiting", clock.now() + _UNSTATED_WAIT)
    if status == 401:
        return BadCredentials(f"GitHub does not accept the credential: {message}")
    if status == 408 or (status >= 500 and status != 501):
        return Unavailable(f"GitHub answered {status}: {message}")
    return Refused(status, message)
