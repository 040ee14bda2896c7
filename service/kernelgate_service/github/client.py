"""GitHub's REST API for one repository, with its credential and its rate limit."""

import threading
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx

from kernelgate_service.core import clock
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.settings import GitHubSettings
from kernelgate_service.core.tables import Repository
from kernelgate_service.github.connection import BadCredentials, Connection, NoAnswer
from kernelgate_service.github.errors import GitHubRejected, Unavailable
from kernelgate_service.github.rate_limit import Creations, RateLimitBudget

Json = dict[str, Any]

_TOKEN_USE = timedelta(minutes=50)  # An installation token lasts an hour.
_MAX_PAUSE_SECONDS = 15
_MAX_PAGES = 50


class _Account:
    """A credential with its own rate limit: the plain token, or one installation of the App."""

    def __init__(self, settings: GitHubSettings) -> None:
        self.token = settings.token
        self.creations = Creations(settings.creations_per_minute, settings.creations_per_hour)
        self.renew_at: datetime | None = None
        self.paused_until: datetime | None = None
        self.pause_reason = ""
        self.silences = 0
        self.budget = RateLimitBudget()
        self.lock = threading.Lock()


class GitHub:
    """One process's credentials, and what GitHub has lately said to them."""

    def __init__(self, settings: GitHubSettings, home: Path, database: Database) -> None:
        self.settings, self.database = settings, database
        self.connection = Connection(settings, home)
        self.plain = _Account(settings)
        self.installation_of: dict[str, int] = {}
        self.installations: dict[int, _Account] = {}
        self.access: dict[str, tuple[datetime, str]] = {}  # The cache of `access`, by path.


class Client:
    """Raises `Unavailable` or `GitHubRejected`. Never use it inside a write session.

    A path that starts with `/` is the API's own; any other is under `/repos/OWNER/NAME/`.
    """

    def __init__(self, github: GitHub, repository: str) -> None:
        self.github, self.repository = github, repository
        self.is_app = github.settings.app_id is not None

    def get(self, path: str = "", **query: str | int) -> Json:
        return _object(self._send("GET", path, None, query))

    def write(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Json:
        return _object(self._send(method, path, body, None))

    def wait_to_create(self, share: float) -> None:
        """Raises Unavailable while that share of the secondary limits is spent."""
        if (allowed := self._account().creations.allowed_from(share)) > clock.now().timestamp():
            raise Unavailable("GitHub's secondary rate limit", datetime.fromtimestamp(allowed, UTC))

    def pages(self, path: str, key: str | None = None, **query: str | int) -> Iterator[Json]:
        """Every item of a list, fetched as it is needed."""
        for page in range(1, _MAX_PAGES + 1):
            response = self._send("GET", path, None, {**query, "per_page": 100, "page": page})
            items = _object(response).get(key) if key else _json(response)
            if not isinstance(items, list):
                raise GitHubRejected(404, f"{path} did not give a list")
            yield from (item for item in items if isinstance(item, dict))
            if "next" not in response.links:
                return

    def installation(self) -> Json:
        """The App's installation on this repository, with its permissions and events."""
        return _object(
            self.github.connection.send_as_app("GET", f"/repos/{self.repository}/installation")
        )

    def token(self) -> str:
        account = self._account()
        with account.lock:
            if account.token is None or (account.renew_at and account.renew_at <= clock.now()):
                account.token = self._new_token()
                account.renew_at = clock.now() + _TOKEN_USE
            return account.token

    @property
    def budget(self) -> RateLimitBudget:
        """As of GitHub's last answer."""
        github = self.github
        known = github.installations.get(github.installation_of.get(self.repository, 0))
        return (known or github.plain).budget

    def _send(
        self,
        method: str,
        path: str,
        body: Mapping[str, object] | None,
        query: Mapping[str, str | int] | None,
    ) -> httpx.Response:
        if not path.startswith("/"):
            path = f"/repos/{self.repository}/{path}".rstrip("/")
        account, send = self._account(), self.github.connection.send
        if account.paused_until and account.paused_until > clock.now():
            raise Unavailable(account.pause_reason, account.paused_until)
        if method == "POST":
            account.creations.note(clock.now().timestamp())
        try:
            try:
                response = send(method, path, self.token(), body, query)
            except BadCredentials:
                if not self.is_app:
                    raise
                account.token = None  # Revoked, or expired early.
                response = send(method, path, self.token(), body, query)
        except Unavailable as error:
            account.paused_until, account.pause_reason = error.until, str(error)
            if isinstance(error, NoAnswer):  # Or every caller would wait out its own timeout.
                seconds = min(2 ** min(account.silences, 10), _MAX_PAUSE_SECONDS)
                account.paused_until = clock.now() + timedelta(seconds=seconds)
                account.silences += 1
            raise
        account.silences, account.budget = 0, RateLimitBudget.read(response.headers)
        return response

    def _account(self) -> _Account:
        github = self.github
        if not self.is_app:
            return github.plain
        installation = github.installation_of.get(self.repository) or self._find_installation()
        github.installation_of[self.repository] = installation
        return github.installations.setdefault(installation, _Account(github.settings))

    def _find_installation(self) -> int:
        try:
            return int(self.installation()["id"])
        except (GitHubRejected, KeyError):
            with self.github.database.read() as session:
                known = session.get(Repository, self.repository)
            if known and known.installation_id:
                return known.installation_id
            raise GitHubRejected(404, f"the App is not installed on {self.repository}") from None

    def _new_token(self) -> str:
        installation = self.github.installation_of.get(self.repository)
        path = f"/app/installations/{installation}/access_tokens"
        try:
            return str(_object(self.github.connection.send_as_app("POST", path))["token"])
        except (GitHubRejected, KeyError) as error:
            self.github.installation_of.pop(self.repository, None)  # It may be installed anew.
            raise Unavailable(f"the App is suspended or no longer installed: {error}") from None


def _json(response: httpx.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None


def _object(response: httpx.Response) -> Json:
    answer = _json(response)
    return answer if isinstance(answer, dict) else {}
