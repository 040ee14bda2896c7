"""Configuring a service for a benchmark, running its processes, and counting their CPU time."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from github_standin import Repository
from testservers import free_port, wait_for


def write_configuration(
    home: Path, repository: Repository, sections: Mapping[str, Mapping[str, object]] | None = None
) -> None:
    """For every repository of that one's stand-in."""
    github = repository.github
    tables = [(f"[{name}]", keys) for name, keys in (sections or {}).items()]
    tables.append(("[github]", github.credentials()))
    for each in github.repositories.values():
        tables.append(("[[repositories]]", {"name": each.name, "clone_url": each.clone_url}))
    lines = []
    for header, keys in tables:
        lines += [header, *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    home.mkdir(parents=True, exist_ok=True)
    (home / "kernelgate.toml").write_text("\n".join(lines))


def cpu_seconds(root: psutil.Process) -> float:
    """With its descendants, living or ended."""
    total = 0.0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


class Process:
    """A kernelgate command that can be killed and started again."""

    def __init__(self, folder: Path, name: str, *arguments: object, prefix: Sequence[str] = ()):
        self.name = name
        self.log = folder / f"{name}.log"
        self._command = [*prefix, sys.executable, "-m", "kernelgate_cli", *map(str, arguments)]
        self._wrapped = bool(prefix)
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(self._command, stdout=log, stderr=log)

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    @property
    def itself(self) -> psutil.Process:
        started = psutil.Process(self.popen.pid)
        return started.children()[0] if self._wrapped else started


class Embedded:
    """`kernelgate up`, from when it is ready until the block ends."""

    def __init__(self, home: Path, repository: Repository, workers: int) -> None:
        write_configuration(home, repository)
        self.port = free_port()
        self.hook = f"http://127.0.0.1:{self.port}/webhooks/github"
        self.database = home / "kernelgate.db"
        self._workers = workers
        self.process = Process(
            home, "up", "up", "--home", home, "--port", self.port, "--workers", workers
        )

    def __enter__(self) -> Self:
        try:
            wait_for(lambda: "is up at" in self.process.log.read_text(), "kernelgate")
            wait_for(lambda: self.ask("SELECT count(*) FROM workers") == self._workers, "workers")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.popen.terminate()
        self.process.popen.wait()

    def ask(self, query: str) -> Any:
        return ask_sqlite(self.database, query)


def ask_sqlite(database: Path, query: str) -> Any:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return connection.execute(query).fetchone()[0]
