"""A pull request's conformance job with its base's references, beside the same job cold."""

import json
import tempfile
from pathlib import Path

import click

from benchmarks.gate.hosting import Embedded, cpu_seconds
from benchmarks.targets import Targets
from github_standin import GitHub
from testservers import wait_for

_ENDED = "SELECT count(*) FROM runs WHERE finished_at IS NOT NULL AND event != 'control'"
_HELD_FOR = """SELECT (julianday(finished_at) - julianday(started_at)) * 86400 FROM attempts
    WHERE run_id = (SELECT max(id) FROM runs WHERE event != 'control') ORDER BY id"""


@click.command(help=__doc__)
@click.option("--ops", multiple=True, help="Only these.")
def main(ops: tuple[str, ...]) -> None:
    conform = {"backend": "paddle:cpu", "kinds": ["forward", "gradient"], "ops": ops}
    job = {"pool": "cpu", "conform": conform | {"expectations": "shipped"}}
    files = {".kernelgate.yml": json.dumps({"jobs": {"ops": job}})}
    with Targets() as targets, tempfile.TemporaryDirectory() as scratch:
        with GitHub(Path(scratch, "github")) as github:
            repository = github.create_repository("acme/chip", files, writers=["author"])
            with Embedded(Path(scratch, "home"), repository, workers=1) as up:
                github.webhooks.send_to(up.hook)

                def ended(count: int, what: str, before: float) -> tuple[float, float]:
                    wait_for(lambda: up.ask(_ENDED) == count, what, 3600)
                    wall, cpu = up.ask(_HELD_FOR), cpu_seconds(up.process.itself) - before
                    said = up.ask("SELECT detail FROM jobs ORDER BY id DESC")
                    click.echo(f"{what}: {wall:.1f} s, {cpu:.1f} CPU-s. {said[:200]}")
                    return wall, cpu

                # The base's own run is the same job cold, and saves what it worked out.
                before = cpu_seconds(up.process.itself)
                repository.push("author", {"README": "A chip.\n"})
                cold = ended(1, "Cold", before)
                before = cpu_seconds(up.process.itself)
                repository.open_pull_request("author", "Fix", {"kernel.cc": ""})
                warm = ended(2, "The pull request", before)
        click.echo(f"Its CPU time over the cold one's: {warm[1] / cold[1]:.2f}")
        targets.at_most("Its time over the cold one's", warm[0] / cold[0], 1 / 3)


if __name__ == "__main__":
    main()
