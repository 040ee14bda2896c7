"""The whole product in one process tree: service, dashboard, scheduler and local workers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
from fastapi import FastAPI

import kernelgate_dashboards
from kernelgate_cli.home import URL_FILE
from kernelgate_service import background_tasks
from kernelgate_service.app import create_app
from kernelgate_service.context import Service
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
        try:
            stack.enter_context(filelock.FileLock(service.home / "locks/up", blocking=False))
        except filelock.Timeout:
            raise SetupError(f"`kernelgate up` is already running in {home}") from None
        stack.enter_context(server.serving(whole_app(service), listener))
        loops = background_tasks.server_tasks(service) + background_tasks.scheduler_tasks(service)
        stack.enter_context(background_tasks.running(service, loops))
        stack.enter_context(local_workers.running(service, url, workers, worker_options))
        (service.home / URL_FILE).write_text(f"{url}\n")
        stack.callback((service.home / URL_FILE).unlink, missing_ok=True)
        yield service, url
