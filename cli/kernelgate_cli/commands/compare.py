"""`kernelgate compare`: what changed between two runs."""

import json
from pathlib import Path

import click

from kernelgate_cli import suite_options as shared


@click.command()
@click.argument("before", type=shared.FILE)
@click.argument("after", type=shared.FILE)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1000),
    default=0.1,
    show_default=True,
    help="The least slowdown to flag, beyond the noise.",
)
@click.option("--json", "json_file", type=shared.FILE, help="Write every change.")
def command(before: Path, after: Path, threshold: float, json_file: Path | None) -> None:
    """Compare two reports of `conform`, or two files of `bench`.

    Exits 1 if a case newly fails, is no longer covered or is slower, and 2 if it could not run.
    """
    from kernelgate_conformance.commands.compare import compare_files, to_json

    with shared.plain_errors():
        found = compare_files(before, after, threshold)
        click.echo(found.text())
        if json_file:
            json_file.write_text(json.dumps(to_json(found)) + "\n", encoding="utf-8")
    raise SystemExit(1 if found.regressed else 0)
