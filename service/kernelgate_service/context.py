"""The settings, stores and connections of one process, for its routes and background tasks."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from kernelgate_service.core import secret_files
from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.git.mirror import Mirror
from kernelgate_service.core.settings import Settings
from kernelgate_service.core.storage.blobs import open_blobs
from kernelgate_service.core.storage.logs import Logs
from kernelgate_service.github.client import GitHub
from kernelgate_service.github.errors import GitHubRejected
from kernelgate_service.github.spool import Spool

ADMIN_TOKEN_FILE = "admin.token"


class Service:
    def __init__(self, home: Path, settings: Settings, bound_url: str = "") -> None:
        self.home = home.resolve()
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.public_url = (settings.server.public_url or bound_url).rstrip("/")
        self.database = Database(settings.database.url or f"sqlite:///{self.home}/kernelgate.db")
        self.blobs = open_blobs(self.home, settings.storage)
        self.logs = Logs(self.home / "logs", settings.limits.log_size)
        self.spool = Spool(self.home / "deliveries", self.database)

    def mirror(self, repository: str) -> Mirror:
        return Mirror(self.home / "mirrors", repository)

    @cached_property
    def github(self) -> GitHub:
        if self.settings.github is None:
            raise GitHubRejected(404, "kernelgate.toml has no [github] section")
        return GitHub(self.settings.github, self.home, self.database)

    @cached_property
    def admin_token(self) -> str:
        configured = self.settings.access.admin_token
        return configured or secret_files.read_or_create(self.home / ADMIN_TOKEN_FILE)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _service(request: Request) -> Service:
    return service_of(request)  # FastAPI would call a plain function on a thread.


ServiceDep = Annotated[Service, Depends(_service)]
