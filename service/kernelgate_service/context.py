"""What routes and chores work with."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar, cast

from fastapi import Depends, Request

from kernelgate_service.core.database.engine import Database
from kernelgate_service.core.git.mirror import Mirror
from kernelgate_service.core.settings import Settings
from kernelgate_service.core.storage.blobs import open_blobs
from kernelgate_service.core.storage.logs import Logs

T = TypeVar("T")


class Service:
    def __init__(self, home: Path, settings: Settings, bound_url: str = "") -> None:
        self.home = home.resolve()
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.public_url = (settings.server.public_url or bound_url).rstrip("/")
        self.database = Database(settings.database.url or f"sqlite:///{self.home}/kernelgate.db")
        self.blobs = open_blobs(self.home, settings.storage)
        self.logs = Logs(self.home / "logs", settings.limits.log_size)
        self._shared: dict[object, object] = {}

    def mirror(self, repository: str) -> Mirror:
        return Mirror(self.home / "mirrors", repository)

    def wake(self, chore: str) -> None:
        """In this process. Inside a transaction use `announce`, which reaches them all."""
        self.database.signals.publish(chore)

    def shared(self, make: "Callable[[Service], T]") -> T:
        """The one `make(service)` of this process: a client, a cache."""
        if make not in self._shared:
            self._shared.setdefault(make, make(self))
        return cast(T, self._shared[make])


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _service(request: Request) -> Service:
    return service_of(request)  # FastAPI would call a plain function on a thread.


ServiceDep = Annotated[Service, Depends(_service)]
