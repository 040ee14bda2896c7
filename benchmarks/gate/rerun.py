"""Device time of `/re-run all-failed` with three failed cases, beside that of the whole job.

A real `kernelgate up` runs the suite on Paddle's CPU kernels. The pull request removes one op's
known defects from the expectations, so that its failing cases are no longer excused.
"""

import io
import json
import tempfile
from importlib.resources import files
from pathlib import Path

import click
from ruamel.yaml import YAML

from benchmarks.gate.hosting import Embedded
from github_standin import GitHub
from testservers import wait_for

_OP, _FAILURES = "layer_norm", 3
_SECONDS = "SELECT sum(julianday(finished_at) - julianday(started_at)) * 86400 FROM attempts WHERE "


def _expectations(without: str | None = None) -> str:
    yaml, text, kept = YAML(typ="safe"), io.StringIO(), []
    shipped = files("kernelgate_conformance") / "known_defects"
    for name in ("paddle.yml", "paddle/kinds.yml"):
        for entry in yaml.load(shipped.joinpath(name).read_text())["expectations"]:
            ops = [entry["op"]] if isinstance(entry.get("op"), str) else entry.get("op")
            if ops and without in ops and name == "paddle.yml":
                entry["op"] = [op for op in ops if op != without]
            kept += [entry] * (entry.get("op") != [])
    yaml.dump({"expectations": kept}, text)
    return text.getvalue()


@click.command(help=__doc__)
@click.option("--kinds", default="forward", show_default=True)
def main(kinds: str) -> None:
    conform = {"backend": "paddle:cpu", "kinds": kinds.split(","), "expectations": "known.yml"}
    pipeline = json.dumps({"jobs": {"ops": {"pool": "cpu", "conform": conform}}})
    with tempfile.TemporaryDirectory() as folder, GitHub(Path(folder)) as github:
        start = {".kernelgate.yml": pipeline, "known.yml": _expectations()}
        repository = github.create_repository("acme/chip", start, writers=["author"])
        with Embedded(Path(folder), repository, workers=1) as gate:
            github.webhooks.send_to(gate.hook)

            def ended(attempt: int) -> None:
                red = f"SELECT count(*) FROM jobs WHERE id = 1 AND attempt = {attempt} AND state "
                wait_for(lambda: gate.ask(red + "IN ('failed', 'passed', 'errored')"), "ops", 1800)

            tightened = {"known.yml": _expectations(without=_OP)}
            pull = repository.open_pull_request("author", "Expect more", tightened)
            ended(1)
            if (failed := gate.ask("SELECT count(*) FROM findings WHERE job_id = 1")) != _FAILURES:
                raise click.ClickException(f"{failed} cases failed, not {_FAILURES}")
            before = gate.ask("SELECT max(id) FROM attempts")
            pull.comment("author", "/re-run all-failed")
            ended(2)
            whole, again = gate.ask(_SECONDS + "id = 1"), gate.ask(_SECONDS + f"id > {before}")
    click.echo(f"The whole job: {whole:.1f} s. The re-run, with any further round: {again:.1f} s.")
    click.echo(f"Ratio: {whole / again:.1f}x")


if __name__ == "__main__":
    main()
