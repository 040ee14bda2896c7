"""One repository's first check while another is slow or large, beside the same when idle.

It runs `kernelgate up` on SQLite, where everything shares one process and one write lock.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.gate.hosting import Embedded
from benchmarks.targets import Targets
from github_standin import GitHub, Repository
from testservers import wait_for

_SAMPLES = 7
_PAUSE_SECONDS = 1.5  # Reporting gathers a burst, and a first check should not be part of one.
_UNJUDGED = "SELECT count(*) FROM unjudged_attempts"
_UNFINISHED = "SELECT count(*) FROM runs WHERE repository = 'a/heavy' AND finished_at IS NULL"
_REPORTS = {
    "100,000 failing tests": lambda: "".join(
        f'<testcase classname="ops" name="t{n}"><failure message="got {n}, wanted 0"/></testcase>'
        for n in range(100_000)
    ),
    "A 100 MB message": lambda: f'<testcase name="t"><failure message="{"x" * 10**8}"/></testcase>',
}


def _first_check(repository: Repository) -> float:
    with repository.github.webhooks.held() as held:
        pull = repository.open_pull_request("author", "Fix", {"a": str(time.monotonic())})
    started = time.monotonic()
    repository.github.webhooks.deliver(held[0])
    wait_for(pull.checks, "its first check", 600)
    return time.monotonic() - started


def _sampled(repository: Repository, busy: Callable[[], object] = lambda: None) -> list[float]:
    waits = []
    for _ in range(_SAMPLES):
        time.sleep(_PAUSE_SECONDS)
        busy()
        waits.append(_first_check(repository))
    return waits


def _judging(up: Embedded, heavy: Repository) -> None:
    """Returns while one of its reports is being read or judged."""
    while not up.ask(_UNJUDGED):
        if not up.ask(_UNFINISHED):
            heavy.push("author", {"a": str(time.monotonic())})
            wait_for(lambda: up.ask(_UNFINISHED), "its run")
        time.sleep(0.02)


@click.command(help=__doc__)
def main() -> None:
    with Targets() as targets, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        failing = f"jobs: {{a: {{pool: cpu, run: [ln {folder}/a.xml ., exit 1], junit: a.xml}}}}"
        with GitHub(folder / "github") as github:
            github.install_app()
            github.lift_limits()
            passing = {".kernelgate.yml": "jobs: {a: {pool: cpu, run: 'true'}}"}
            quiet = github.create_repository("a/quiet", passing, writers=["author"])
            heavy = github.create_repository("a/heavy", {".kernelgate.yml": failing})
            for each in (quiet, heavy):
                each.clone_url = f"{github.url}/{each.name}.git"
            with Embedded(folder / "home", quiet, workers=1) as up:
                github.webhooks.send_to(up.hook)
                _first_check(quiet)
                idle, loads = _sampled(quiet), {}
                for name, cases in _REPORTS.items():
                    (folder / "a.xml").unlink(missing_ok=True)
                    (folder / "a.xml").write_text(f"<testsuite>{cases()}</testsuite>")
                    loads[name] = _sampled(quiet, lambda: _judging(up, heavy))
                    wait_for(lambda: not up.ask(_UNFINISHED), "its run to end", 600)
                github.faults.git_delays[heavy.name] = 20
                loads["A git host that takes 20 s"] = _sampled(
                    quiet,
                    lambda: [heavy.open_pull_request("a", "Fix", {"a": "b"}) for _ in range(3)],
                )
        click.echo(f"Idle: median {statistics.median(idle):.2f} s, worst {max(idle):.2f}")
        for name, waits in loads.items():
            click.echo(f"{name}: median {statistics.median(waits):.2f} s, worst {max(waits):.2f}")
            targets.at_most(name, statistics.median(waits) / statistics.median(idle), 2)


if __name__ == "__main__":
    main()
