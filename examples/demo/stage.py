"""A stand-in for GitHub and a real `kernelgate up`, wired to each other."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import httpx

from demo.narration import WentOtherwise, say
from github_standin import GitHub, Repository

Json = dict[str, Any]
T = TypeVar("T")

AUTHOR, MAINTAINER = "author", "maintainer"
EXAMPLES = Path(__file__).resolve().parents[1]
_TIMEOUT_SECONDS = 600
_COLOURS = {"passed": "green", "failed": "red", "errored": "red", "skipped": "yellow"}
_CONFIGURATION = """\
[github]
{credentials}

[local]
pools = ["example", "cpu"]

[[access.vendors]]
name = "Example"
pools = ["example"]

[[access.vendors]]
name = "CPU"
pools = ["cpu"]
"""


@dataclass
class Stage:
    home: Path
    service: subprocess.Popen[bytes]
    plugin: Repository
    frameworks: Repository
    url: str = ""
    _told: dict[int, str] = field(default_factory=dict)
    _http: httpx.Client = field(default_factory=lambda: httpx.Client(timeout=60, trust_env=False))

    def api(self, path: str, **query: str | int) -> Json:
        answer = self._http.get(f"{self.url}/api/v1/{path}", params=query)
        return dict(answer.raise_for_status().json())

    def until(self, what: str, check: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not (result := check()):
            if self.service.poll() is not None or time.monotonic() > deadline:
                log = (self.home / "service.log").read_text(errors="replace")[-3000:]
                raise WentOtherwise(f"gave up waiting for {what}. The service's log ends:\n{log}")
            time.sleep(0.25)
        return result

    def run_of(self, repository: Repository, sha: str) -> Json | None:
        listed = self.api("runs", repository=repository.name, q=sha)["items"]
        return self.api(f"runs/{listed[0]['id']}") if listed else None

    def watch(
        self, repository: Repository, sha: str, ready: Callable[[Json], object] = lambda _: True
    ) -> Json:
        """Narrates the commit's jobs until its run has ended and is `ready`."""

        def ended() -> Json | None:
            run = self.run_of(repository, sha)
            for job in run["jobs"] if run else ():
                self._tell(job)
            return run if run and run["finished_at"] and ready(run) else None

        return self.until(f"the run of {sha[:7]}", ended)

    def checkout(self, repository: Repository) -> Path:
        """A fresh clone of the default branch."""
        folder = tempfile.mkdtemp(dir=self.home.parent)
        subprocess.run(["git", "clone", "--quiet", repository.clone_url, folder], check=True)
        return Path(folder)

    def paste(self, folder: Path, line: str) -> subprocess.CompletedProcess[str]:
        """As into a shell in which kernelgate is installed. `stdout` holds both streams."""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        own = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        return subprocess.run(
            line,
            shell=True,
            cwd=folder,
            env={**own, "PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def _tell(self, job: Json) -> None:
        news = f"{job['name']:<10} attempt {job['attempt']}  {job['state']}"
        news += f" ({job['verdict']})" if job["verdict"] else ""
        if job["state"] == "running" and job["attempts"][-1]["round"]:
            news += " the failed cases again, to confirm them"
        elif job["cause"] in ("label", "evidence"):
            news += f": {job['detail']}"
        uneventful = job["state"] in ("waiting", "queued") and not job["cause"]
        if not uneventful and self._told.get(job["id"]) != news:
            self._told[job["id"]] = news
            say(news, _COLOURS.get(job["state"]))


def files_of(folder: Path) -> dict[str, str]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        path.as_posix(): (folder / path).read_text()
        for path in paths
        if not {"build", "__pycache__"}.intersection(path.parts)
    }


@contextmanager
def staged(folder: Path, port: int = 0) -> Iterator[Stage]:
    home = folder / "home"
    home.mkdir()
    (folder / "github").mkdir()
    with GitHub(folder / "github") as github, (home / "service.log").open("wb") as log:
        github.install_app()
        people = [AUTHOR, MAINTAINER]
        plugin = github.create_repository(
            "example/plugin", files_of(EXAMPLES / "vendor_plugin"), writers=people
        )
        frameworks = github.create_repository(
            "example/frameworks",
            {"README.md": "The frameworks' own CPU kernels.\n"},
            writers=people,
        )
        (home / "kernelgate.toml").write_text(_configuration(github))
        up = [sys.executable, "-m", "kernelgate_cli", "up", "--home", str(home)]
        up += ["--port", str(port), "--workers", "2", "--log-format", "text"]
        with subprocess.Popen(up, stdout=log, stderr=log, start_new_session=True) as service:
            try:
                stage = Stage(home, service, plugin, frameworks)
                address = home / "url"
                stage.url = stage.until(
                    "the service", lambda: address.read_text().strip() if address.exists() else None
                )
                github.webhooks.send_to(f"{stage.url}/webhooks/github")
                yield stage
            finally:
                service.terminate()
                service.wait()  # After Ctrl-C, Popen would not, and the home is about to go.


def _configuration(github: GitHub) -> str:
    credentials = (f"{key} = {json.dumps(value)}" for key, value in github.credentials().items())
    return _CONFIGURATION.format(credentials="\n".join(credentials)) + "".join(
        f'\n[[repositories]]\nname = "{repository.name}"\n'
        f"clone_url = {json.dumps(repository.clone_url, ensure_ascii=False)}\n"
        for repository in github.repositories.values()
    )
