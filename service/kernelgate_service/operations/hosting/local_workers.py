"""The workers that `kernelgate up` runs beside the service. They are ordinary worker processes."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernelgate_service.context import Service
from kernelgate_service.core import secret_files
from kernelgate_service.runs.fleet import pools

_log = logging.getLogger(__name__)
_RESTART_SECONDS = 2
_STOP_SECONDS = 20


@contextmanager
def running(service: Service, url: str, count: int, options: Sequence[str]) -> Iterator[None]:
    token_file = _local_token(service)
    if (service.home / "worker.toml").exists():
        options = [*options, "--config", str(service.home / "worker.toml")]
    stop = threading.Event()
    threads = []
    for number in range(1, count + 1 if service.settings.local.pools else 0):
        name = f"local-{number}"
        command = [sys.executable, "-P", "-m", "kernelgate_cli", "worker", "--url", url]
        command += ["--token-file", str(token_file), "--name", name]
        command += ["--home", str(service.home / "workers" / name)]
        command += ["--parent-pid", str(os.getpid()), *options]
        threads.append(threading.Thread(target=_keep_running, args=(name, command, stop)))
        threads[-1].start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def _local_token(service: Service) -> Path:
    """Kept across restarts, so that a worker can still deliver what it finished meanwhile."""
    path = service.home / "local-workers.token"
    served = service.settings.local.pools
    with service.database.write() as session:
        for pool in served:
            pools.add_pool(session, pool)
        token = pools.find_token(session, path.read_text().strip()) if path.exists() else None
        if token is None:
            token, secret = pools.create_token(session, "local workers", served)
            secret_files.write(path, secret)
        token.pools, token.local = sorted(set(served)), True
    return path


def _keep_running(name: str, command: list[str], stop: threading.Event) -> None:
    while not stop.is_set():
        # In a session of its own, so that Ctrl-C reaches it once, from here.
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as worker:
            while worker.poll() is None and not stop.wait(0.5):
                pass
            worker.terminate()
            try:
                worker.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
        if not stop.is_set():
            _log.warning("worker %s exited with %s; starting it again", name, worker.returncode)
            stop.wait(_RESTART_SECONDS)
