"""Starting each gate with four workers, and asking it what it has done."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.gate.hosting import Embedded, ask_sqlite
from github_standin import Repository
from testservers import free_port, wait_for

WORKERS = 4
JOBS_BY_BRANCH = {"one": 1, "many": 20}  # Pushes to other branches start nothing.


@dataclass
class Gate:
    hook: str
    database: Path
    passed_jobs: str  # Each of these is SQL that counts.
    stored_hooks: str
    queued_jobs: str
    pids: list[int]

    def count(self, query: str) -> int:
        return int(ask_sqlite(self.database, query))


def pipeline(command: str) -> dict[str, str]:
    jobs = {
        branch: {
            "pool": "cpu",
            "run": command,
            "matrix": {"n": list(range(count))},
        }
        for branch, count in JOBS_BY_BRANCH.items()
    }
    # One file for each branch, so that neither run carries the other's jobs as filtered ones.
    return {
        branch: json.dumps({"push_branches": [f"{each}/*" for each in jobs], "jobs": {branch: job}})
        for branch, job in jobs.items()
    }


@contextmanager
def _process(command: list[str | Path], log: Path) -> Iterator[int]:
    with log.open("ab") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@contextmanager
def kernelgate(
    folder: Path, repository: Repository, command: str, workers: int = WORKERS
) -> Iterator[Gate]:
    with Embedded(folder, repository, workers) as up:
        yield Gate(
            up.hook,
            up.database,
            "SELECT count(*) FROM jobs WHERE state = 'passed'",
            "SELECT count(*) FROM github_inbox WHERE event = 'push'",
            "SELECT count(*) FROM attempts",
            [up.process.popen.pid],
        )


@contextmanager
def buildbot(
    folder: Path, repository: Repository, command: str, programs: Path, workers: int = WORKERS
) -> Iterator[Gate]:
    secret, master = repository.github.webhooks.secret, folder / "master"
    race = {"http_port": free_port(), "worker_port": free_port(), "workers": WORKERS}
    race |= {"repository": repository.clone_url, "secret": secret}
    subprocess.run([programs / "buildbot", "create-master", "--quiet", master], check=True)
    (master / "race.json").write_text(
        json.dumps({**race, "command": command, "jobs": JOBS_BY_BRANCH})
    )
    shutil.copy(Path(__file__).with_name("master.cfg"), master)
    url = f"http://127.0.0.1:{race['http_port']}"
    with ExitStack() as stack:

        def start(program: str, home: Path) -> int:
            running = _process([programs / program, "start", "--nodaemon", home], folder / "log")
            return stack.enter_context(running)

        def connected() -> bool:
            known = httpx.get(f"{url}/api/v2/workers", trust_env=False).json()["workers"]
            return bool(known) and sum(bool(each["connected_to"]) for each in known) == workers

        pids = [start("buildbot", master)]
        for name in (f"worker-{number}" for number in range(workers)):
            create = [programs / "buildbot-worker", "create-worker", "--quiet", folder / name]
            subprocess.run([*create, f"127.0.0.1:{race['worker_port']}", name, secret], check=True)
            pids.append(start("buildbot-worker", folder / name))
        wait_for(connected, "Buildbot", ignoring=httpx.TransportError)
        yield Gate(
            f"{url}/change_hook/github",
            master / "state.sqlite",
            "SELECT count(*) FROM builds WHERE results = 0",
            "SELECT count(*) FROM changes",
            "SELECT count(*) FROM buildrequests",
            pids,
        )
