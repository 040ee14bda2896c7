"""The whole product in one process tree: service, dashboard, scheduler and local workers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fastapi import FastAPI

import kernelgate_dashboards
from kernelgate_cli.home import URL_FILE
from kernelgate_service.app import create_app
from kernelgate_service.background_tasks import scheduler_tasks, server_tasks
from kernelgate_service.context import Service
from kernelgate_service.core import background
from kernelgate_service.core.errors import SetupError
from kernelgate_service.core.settings import Settings
from kernelgate_service.operations.hosting import local_workers, server
from kernelgate_service.operations.hosting.opening import opened


def whole_app(service: Service) -> FastAPI:
    _ = service.admin_token  # Writes its file now, where the operator will look for it.
    app = create_app(service)
    kernelgate_dashboards.mount(app)
    return app


@contextmanager
def running(
    home: Path,
    host: str,
    port: int,
    workers: int,
    worker_options: Sequence[str],
    settings: Settings | None = None,
) -> Iterator[tuple[Service, str]]:
    """Yields the service and its address. Workers stop first, so they can hand their jobs back."""
    with ExitStack() as stack:
        listener = stack.enter_context(server.bind(host, port))
        url = server.local_url(listener)
        service = stack.enter_context(
            opened(home, migrate=True, bound_url=server.outside_url(listener), settings=settings)
        )
        if not stack.enter_context(service.database.exclusive(f"up {service.home}")):
            raise SetupError(f"`kernelgate up` is already running in {home}")
        stack.enter_context(server.serving(whole_app(service), listener))
        tasks = server_tasks(service) + scheduler_tasks(service)
        stack.enter_context(background.running(service.database, tasks))
        stack.enter_context(local_workers.running(service, url, workers, worker_options))
        (service.home / URL_FILE).write_text(f"{url}\n")
        stack.callback((service.home / URL_FILE).unlink, missing_ok=True)
        yield service, url
