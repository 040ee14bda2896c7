"""A warm checkout of 30,000 files with a submodule, beside git's own in a kept clone.

kernelgate's time is that of `kernelgate up` and its worker, from the push to the end of the
cleaning after a job that does nothing. So it includes starting the run and reporting it.
"""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import click

from benchmarks.gate.hosting import Embedded, cpu_seconds
from benchmarks.targets import Targets
from github_standin import GitHub, Repository
from github_standin.git import Submodule
from testservers import wait_for

_PEER = """
git fetch -q origin; git checkout -qf origin/main; git clean -ffdxq
git -c protocol.file.allow=always submodule -q update --init --force
git -C library clean -ffdxq
"""


def _files(count: int, text: str) -> dict[str, str]:
    return {f"src/{n // 30}/{n}.cc": f"// {text} {n}\n" * 300 for n in range(count)}


def _repository(github: GitHub, name: str, count: int) -> Repository:
    library = github.create_repository(f"{name}-library", _files(count // 100, "library"))
    files = _files(count, "kernel") | {
        ".kernelgate.yml": "jobs: {a: {pool: cpu, run: ls src/0 library/src/0}}",
        ".gitmodules": f'[submodule "library"]\npath = library\nurl = {library.clone_url}\n',
        "library": Submodule(library.branches["main"]),
    }
    return github.create_repository(name, files)


def _ours(up: Embedded, repository: Repository, number: int) -> float:
    passed = "SELECT count(*) FROM jobs WHERE state = 'passed'"
    done, before = up.ask(passed), cpu_seconds(up.process.itself)
    repository.push("author", _files(10, f"change {number}"))
    wait_for(lambda: up.ask(passed) > done, "the job", 600)
    wait_for(lambda: not any(up.database.parent.glob("*/*/slots/*")), "the cleaning", 600)
    return cpu_seconds(up.process.itself) - before


def _peers(clone: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["sh", "-ec", _PEER], cwd=clone, env=env, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@click.command(help=__doc__)
@click.option("--rounds", default=9, show_default=True)
def main(rounds: int) -> None:
    with Targets() as targets, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with GitHub(folder / "github") as github:
            large, small = (
                _repository(github, "a/large", 30_000),
                _repository(github, "a/small", 100),
            )
            subprocess.run(["git", "clone", "-q", large.clone_url, folder / "clone"], check=True)
            with Embedded(folder / "home", large, workers=1) as up:
                github.webhooks.send_to(up.hook)
                samples = []
                for number in range(rounds + 2):
                    ours = _ours(up, large, number)
                    samples.append((ours, _peers(folder / "clone"), _ours(up, small, number)))
                    time.sleep(1)  # Git reads again any file of the same second as its index.
        ours, peers, floor = map(statistics.median, zip(*samples[2:], strict=True))
        click.echo(f"kernelgate {ours:.2f} CPU-s, and {samples[0][0]:.1f} cold; git {peers:.2f}")
        click.echo(f"The same job on 100 files takes {floor:.2f}")
        targets.at_most("kernelgate's CPU time over git's", ours / peers, 2)


if __name__ == "__main__":
    main()
