import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kernelgate_cli.errors import CannotRun

if TYPE_CHECKING:
    from kernelgate_service.pipelines.schemas import Kind


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--home",
    type=click.Path(exists=True, path_type=Path),
    help="Its kernelgate.toml too, which must list the inputs.",
)
@click.option("--pool", "pools", multiple=True, help="A pool that exists. Left out, any will do.")
@click.option(
    "--schema",
    type=click.Choice(["pipeline", "configuration"]),
    help="Print that file's JSON Schema instead.",
)
def command(
    paths: tuple[Path, ...], home: Path | None, pools: tuple[str, ...], schema: "Kind | None"
) -> None:
    """Check a pipeline, the files it names, and a service's configuration.

    Each of PATHS is a pipeline, a kernelgate.toml, or a folder that has either.
    The default is this folder. Exits 1 if anything is wrong.
    """
    from kernelgate_cli import linting
    from kernelgate_service.pipelines.schemas import json_schema

    if schema:
        click.echo(json.dumps(json_schema(schema), indent=2, ensure_ascii=False))
        return
    places = [*paths, *filter(None, [home])] or [Path()]
    wrong = False
    for place in places:
        files = linting.files_in(place)
        if not files:
            raise CannotRun(f"{place.resolve()} has no .kernelgate.yml or kernelgate.toml")
        for file in files:
            linted = linting.lint(file, pools or None, home)
            for warning in linted.warnings:
                click.secho(f"warning: {warning}", fg="yellow", err=True)
            click.secho(linted.text, fg=None if linted.sound else "red", err=not linted.sound)
            wrong |= not linted.sound
    sys.exit(int(wrong))
