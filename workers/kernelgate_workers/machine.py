"""What a worker's slots share: its name, its configuration and its home folder."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from kernelgate_workers import disk
from kernelgate_workers.config import Config
from kernelgate_workers.devices.discovery import Card
from kernelgate_workers.devices.rack import Rack
from kernelgate_workers.errors import WorkerError
from kernelgate_workers.jobs.caches import Caches
from kernelgate_workers.jobs.folder import JobFolder

_OTHER_WORKER_SECONDS = 1
_OLD_JOBS_SECONDS = 90


class Machine:
    def __init__(self, name: str, home: Path, config: Config, token: str) -> None:
        self.name = name
        self.config = config
        self.token = token
        self.home = home.resolve()
        self.mirrors = self.home / "mirrors"
        self.checkouts = self.home / "checkouts"  # Kept between jobs, by slot.
        self.undelivered = self.home / "outbox"  # Results that the service does not have yet.
        self.pulse = self.home / "pulse"  # Touched while the service answers, for health checks.
        self.job_locks: list[int] = []
        self.rack = Rack()
        self.caches = Caches(self.home / "caches", config.cache_mb)

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Keeps a second worker out of this home, and waits for a killed one's jobs to die."""
        with ExitStack() as files:
            try:
                self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
                own = files.enter_context((self.home / "worker.lock").open("a")).fileno()
                jobs = files.enter_context((self.home / "jobs.lock").open("a")).fileno()
            except OSError as error:
                raise WorkerError(f"cannot use {self.home} as the home: {error.strerror}") from None
            if not _lock(own, _OTHER_WORKER_SECONDS):
                raise WorkerError(
                    f"another worker is using {self.home}: give each its own --name and --home"
                )
            _lock(jobs, _OLD_JOBS_SECONDS)
            self.job_locks = [jobs]
            yield

    def job_folder(self, card: Card) -> JobFolder:
        return JobFolder(self.home / "slots" / quote(f"slot-{card.id}", safe="").replace("%", "_"))

    def disk_is_low(self) -> bool:
        return disk.free_mb(self.home) < self.config.min_free_mb

    def disk_problem(self, folder: JobFolder) -> str:
        """Gives up checkouts and caches to make room, and says so if that was not enough."""
        if self.disk_is_low():
            disk.remove(self.checkouts / folder.root.name)
            self.caches.evict(lambda _: not self.disk_is_low())
        if self.disk_is_low():
            return f"the disk is full: under {self.config.min_free_mb} MB are free"
        return ""


def _lock(descriptor: int, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.1)
    return False
