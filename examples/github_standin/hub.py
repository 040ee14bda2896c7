"""The stand-in as a whole: its repositories, credentials, clock and faults."""

import itertools
import secrets
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from github_standin.auth import TOKEN_USER, App, Caller
from github_standin.git import Files
from github_standin.repository import Repository
from github_standin.server import Server
from github_standin.webhooks import Webhooks


@dataclass
class Faults:
    """Switches, which may be flipped at any time."""

    down: bool = False  # Every request gets 503.
    delay_seconds: float = 0  # Between doing a request's work and answering it.
    rate_limit: int = 5000
    rate_remaining: int = 5000  # At 0, requests get 403 until `GitHub.advance` passes the reset.
    retry_after: int | None = None  # A secondary rate limit: 403 with this many seconds to wait.
    # The secondary limits on creating content, by their period in seconds.
    creation_limits: dict[int, int] = field(default_factory=lambda: {60: 80, 3600: 500})
    git_delays: dict[str, float] = field(default_factory=dict)  # For a repository's every request.
    lost_answers: int = 0  # This many writes take effect and are then answered with 502.
    refused: dict[str, int] = field(default_factory=dict)  # Status, by a regex of "METHOD /path".


class GitHub:
    def __init__(self, folder: Path, *, port: int = 0) -> None:
        self.folder = folder
        self.repositories: dict[str, Repository] = {}
        self.teams: dict[str, set[str]] = {}  # Members, by "organisation/slug".
        self.webhooks = Webhooks(secrets.token_hex(16))
        self.faults = Faults()
        self.requests: list[tuple[str, str, int]] = []  # Method, path and status, in order.
        self.creations: list[float] = []  # When each request that created content came.
        self.token = f"ghp_{secrets.token_hex(18)}"
        self.tokens = {self.token: Caller(TOKEN_USER)}
        self.app: App | None = None
        self.oauth_client_id = "standin-client"
        self.oauth_client_secret = secrets.token_hex(20)
        self.browser_user: str | None = None  # Who approves the OAuth prompt; None declines it.
        self.oauth_codes: dict[str, str] = {}
        self.lock = threading.RLock()
        self._ids = itertools.count(5_000_000_000)  # Real ids are past 32 bits.
        self._clock_offset = 0.0
        self.rate_reset = self.now() + 3600
        self._server = Server(self, port)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url = f"{self.url}/api/v3"  # Where GitHub Enterprise Server has it.

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def create_repository(
        self,
        name: str,
        files: Files,
        *,
        writers: Iterable[str] = (),
        default_branch: str = "main",
        private: bool = False,
    ) -> Repository:
        """A repository with one commit, made before any webhook was set up."""
        repository = Repository(self, name, default_branch, private)
        repository.roles = dict.fromkeys([*writers, TOKEN_USER], "write")
        repository.branches[default_branch] = repository.git.commit(
            f"refs/heads/{default_branch}", None, files, name.split("/")[0], "Start"
        )
        self.repositories[name.lower()] = repository
        return repository

    def install_app(self) -> App:
        """Install a GitHub App on every repository, and write its private key."""
        self.app = App.create(self.folder / "app-key.pem")
        return self.app

    def credentials(self) -> dict[str, str | int]:
        """kernelgate's `[github]` section: the App's if one is installed, or else a token's."""
        common: dict[str, str | int] = {
            "api_url": self.api_url,
            "webhook_secret": self.webhooks.secret,
            "creations_per_minute": self.faults.creation_limits[60],
            "creations_per_hour": self.faults.creation_limits[3600],
        }
        if self.app:
            return {**common, "app_id": self.app.id, "private_key_file": str(self.app.key_file)}
        return {**common, "token": self.token}

    def lift_limits(self) -> None:
        """As an Enterprise Server may, for work that is many hours' in a few minutes."""
        self.faults.rate_limit = self.faults.rate_remaining = 10**9
        self.faults.creation_limits = dict.fromkeys(self.faults.creation_limits, 10**9)

    def user_token(self, login: str) -> str:
        token = f"gho_{secrets.token_hex(18)}"
        self.tokens[token] = Caller(login)
        return token

    @property
    def bot_logins(self) -> set[str]:
        return {TOKEN_USER, App.login}

    def advance(self, seconds: float) -> None:
        """Move GitHub's clock: timestamps, token expiry and the rate limit's hour."""
        self._clock_offset += seconds

    def now(self) -> float:
        return time.time() + self._clock_offset

    def timestamp(self, after_seconds: float = 0) -> str:
        moment = datetime.fromtimestamp(self.now() + after_seconds, UTC)
        return moment.strftime("%Y-%m-%dT%H:%M:%SZ")

    def next_id(self) -> int:
        return next(self._ids)
