"""PostgreSQL, Redis, the service's processes and three pools of workers, all on loopback."""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import httpx
import psycopg

from benchmarks.gate.hosting import Process, write_configuration
from github_standin import GitHub
from kernelgate_service.context import Service
from kernelgate_service.core.database import schema
from kernelgate_service.operations.configuration import load_settings
from kernelgate_service.runs.fleet import pools
from testservers import Postgres, Redis, free_port, wait_for

POOLS = ("alpha", "beta", "gamma")
REPOSITORY = "acme/chip"
SMALL_DISK_BYTES = 32 * 2**20


class Fleet(ExitStack):
    def __init__(self, folder: Path, lease_seconds: float, copies: int) -> None:
        """`copies` is the number of schedulers, of task workers, and of workers in each pool."""
        super().__init__()
        self.folder = folder
        self.home = folder / "service"
        self.small_disk = folder / "small-disk"
        self._lease_seconds = lease_seconds
        self._copies = copies

    def start(self, files: dict[str, str]) -> None:
        self.postgres = self.enter_context(Postgres(durable=True))
        self.redis = self.enter_context(Redis())
        self.github = self.enter_context(GitHub(self.folder / "github"))
        self.github.install_app()
        self.github.lift_limits()
        self.repository = self.github.create_repository(REPOSITORY, files, writers=["author"])
        self.http = self.enter_context(httpx.Client(trust_env=False, timeout=20))
        self._set_up_home()
        self.connect()

        ports = [free_port() for _ in range(2)]
        self.urls = [f"http://127.0.0.1:{port}" for port in ports]
        home = ("--home", self.home)
        self.servers = [self._run(f"serve-{p}", "serve", "--port", p, *home) for p in ports]
        self.schedulers = [
            self._run(f"scheduler-{n}", "scheduler", "--no-tasks", *home)
            for n in range(self._copies)
        ]
        self.task_workers = [self._run(f"tasks-{n}", "tasks", *home) for n in range(self._copies)]
        self.workers = [self._worker(n) for n in range(len(POOLS) * self._copies)]
        self.wait_for_servers()

    def wait_for_servers(self) -> None:
        for url in self.urls:
            wait_for(
                lambda url=url: self.http.get(f"{url}/healthz").is_success,
                url,
                seconds=400,  # Every process of the fleet starts at once.
                ignoring=httpx.TransportError,
            )

    def query(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []

    def connect(self) -> None:
        self._connection = psycopg.connect(self.postgres.url(), autocommit=True)
        self.callback(self._connection.close)

    def _set_up_home(self) -> None:
        sections: dict[str, dict[str, object]] = {
            "database": {"url": self.postgres.url()},
            "broker": {"url": self.redis.url},
            "local": {"pools": []},
            "fleet": {"lease_seconds": self._lease_seconds, "overrun_minutes": 0.02},
            "access": {"admin_token": secrets.token_hex(20)},
            # So that no job ends as errored only because it was unlucky four times.
            "verdicts": {"infrastructure_retries": 20},
        }
        write_configuration(self.home, self.repository, sections)
        self.service = Service(self.home, load_settings(self.home, {}))
        with closing(self.service.database) as database:
            schema.upgrade(database)
            with database.write() as session:
                for pool in POOLS:
                    pools.add_pool(session, pool)
                    token = pools.create_token(session, pool, [pool])[1]
                    (self.folder / f"{pool}.token").write_text(token)

    def _worker(self, number: int) -> Process:
        """The first has its home on a small disk of its own, which dies with it."""
        name, pool = f"worker-{number}", POOLS[number % len(POOLS)]
        config = self.folder / "worker.toml"
        if number == 0:
            config.write_text("min_free_mb = 4\ndevices = {discover = 'none', cpu_slots = 2}\n")
            self.small_disk.mkdir()
        disk = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
        disk += ["--size", str(SMALL_DISK_BYTES), "--tmpfs", str(self.small_disk)]
        return self._run(
            name,
            *("worker", "--name", name, "--url", self.urls[number % len(self.urls)]),
            *("--token-file", self.folder / f"{pool}.token", "--config", config),
            *("--home", (self.folder if number else self.small_disk) / name),
            prefix=[] if number else disk,
        )

    def _run(self, name: str, *arguments: object, prefix: Sequence[str] = ()) -> Process:
        process = Process(self.folder, name, *arguments, prefix=prefix)
        self.callback(process.kill)
        return process
