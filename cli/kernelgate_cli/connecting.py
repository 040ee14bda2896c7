"""Finding the service that `submit` talks to, or starting one for the occasion."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx

from kernelgate_cli.checkouts import file_at
from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import URL_FILE, plain_errors
from kernelgate_workers.client import is_loopback


def api_client(url: str, token: str | None) -> httpx.Client:
    try:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1/",
            headers=headers,
            timeout=60,
            trust_env=not is_loopback(url),  # A proxy cannot reach this machine.
        )
    except (httpx.InvalidURL, ValueError) as error:
        raise CannotRun(f"cannot use that address and token: {error}") from None


def running_url(home: Path) -> str | None:
    """The address of the `kernelgate up` that runs in `home`."""
    with suppress(OSError, httpx.HTTPError):
        url = (home / URL_FILE).read_text().strip()
        httpx.get(f"{url}/healthz", trust_env=False).raise_for_status()
        return url
    return None


def admin_token_in(home: Path) -> str:
    from kernelgate_service.context import ADMIN_TOKEN_FILE
    from kernelgate_service.operations.configuration import load_settings

    with plain_errors():
        configured = load_settings(home).access.admin_token
    try:
        return configured or (home / ADMIN_TOKEN_FILE).read_text().strip()
    except OSError:
        raise CannotRun(f"there is no {ADMIN_TOKEN_FILE} in {home}; give --token-file") from None


@contextmanager
def temporary_service(checkout: Path, commit: str) -> Iterator[httpx.Client]:
    """A service whose workers serve every pool that the commit's pipeline names."""
    from kernelgate_cli import embedded, logs
    from kernelgate_service.core.settings import LocalSettings, Settings
    from kernelgate_service.pipelines.errors import PipelineError
    from kernelgate_service.pipelines.loading import read_pipeline

    try:
        jobs = read_pipeline(partial(file_at, checkout, commit)).planned
    except PipelineError as error:
        raise CannotRun(str(error)) from None
    settings = Settings(local=LocalSettings(pools=sorted({job.pool for job in jobs})))
    workers = min(len(jobs), os.cpu_count() or 1, 4)
    logs.configure("text", quiet=True)
    with (
        tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True) as home,
        plain_errors(),
        embedded.running(Path(home), "127.0.0.1", 0, workers, ["--quiet"], settings) as (
            service,
            url,
        ),
        api_client(url, service.admin_token) as api,
    ):
        yield api
