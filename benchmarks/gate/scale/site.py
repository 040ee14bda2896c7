"""`serve` processes, one `scheduler`, the GitHub stand-in and a fleet, on a given database."""

import json
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import httpx
import psycopg

from benchmarks.gate.hosting import Process, write_configuration
from benchmarks.gate.scale.simulated import Floor, SimulatedWorker
from github_standin import GitHub
from kernelgate_service.operations.hosting.opening import opened
from kernelgate_service.runs.fleet import pools
from testservers import free_port, wait_for

POOLS = [f"chip{number}" for number in range(5)]
JOBS_A_RUN = 40
_PIPELINE = {
    "jobs": {
        f"{kind}-{pool}": {"pool": pool, "run": "make", "matrix": {"part": [1, 2, 3, 4]}} | more
        for pool in POOLS
        for kind, more in (("build", {}), ("unit", {"junit": ["out.xml"]}))
    }
}


class Site(ExitStack):
    def __init__(self, folder: Path, database_url: str) -> None:
        super().__init__()
        self._folder, self._database_url = folder, database_url
        self._runs = 0

    def start(self, workers: int, mean_job_seconds: float, servers: int = 1) -> None:
        home, ports = self._folder / "home", [free_port() for _ in range(servers)]
        self.github = self.enter_context(GitHub(self._folder / "github"))
        self.github.install_app()
        self.github.faults.creation_limits = {60: 10**9, 3600: 10**9}  # Neither size fits in them.
        files = {".kernelgate.yml": json.dumps(_PIPELINE), "kernel.cc": "0"}
        self.repository = self.github.create_repository("acme/chip", files, writers=["author"])
        sections = {"database": {"url": self._database_url}, "local": {"pools": []}}
        write_configuration(home, self.repository, sections)
        self.service = self.enter_context(opened(home, migrate=True))
        with self.service.database.write() as session:
            for pool in POOLS:
                pools.add_pool(session, pool)
            tokens = [pools.create_token(session, pool, [pool])[1] for pool in POOLS]
        # The hourly pruning is timed apart.
        self.enter_context(self.service.database.exclusive("pruning"))
        self.processes = [
            Process(self._folder, f"serve {n}", "serve", "--home", home, "--port", port)
            for n, port in enumerate(ports, 1)
        ]
        self.processes.append(Process(self._folder, "scheduler", "scheduler", "--home", home))
        for process in self.processes:
            self.callback(process.kill)
        for port in ports:
            url = f"http://127.0.0.1:{port}"
            self.http = self.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=300))
            wait_for(lambda: self.http.get("/healthz"), url, ignoring=httpx.TransportError)
        self.github.webhooks.send_to(f"{url}/webhooks/github")
        self._database = self.enter_context(
            closing(psycopg.connect(self._database_url, autocommit=True))
        )
        self.floor = Floor(ports, mean_job_seconds)
        self.callback(self.floor.stop.set)
        for number in range(workers):
            SimulatedWorker(self.floor, f"worker-{number}", tokens[number % len(POOLS)]).start()
            time.sleep(0.01)

    def start_run(self, *, may_push: bool = True) -> None:
        """Four in five are pull requests."""
        self._runs += 1
        files = {f"kernel{self._runs}.cc": "1"}
        if self._runs % 5 or not may_push:
            self.repository.open_pull_request("author", f"Change {self._runs}", files)
        else:
            self.repository.push("author", files)

    def keep_starting_runs(self, every_seconds: float) -> None:
        def repeat() -> None:
            while not self.floor.stop.wait(every_seconds):
                self.start_run()

        threading.Thread(target=repeat, daemon=True).start()

    def ask(self, query: str) -> Any:
        return self._database.execute(query).fetchall()[0][0]
