"""`kernelgate coverage`: which ops a backend has, and which of them conform."""

import json
from pathlib import Path
from typing import Any

import click

from kernelgate_cli.errors import CannotRun

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("reports", nargs=-1, type=_FILE)
@click.option("--backend", metavar="FRAMEWORK:DEVICE", help="Run the suite there.")
@click.option("--python", metavar="PATH", help="The interpreter that has the framework.")
@click.option("--ops", multiple=True, metavar="A,B", help="Ops or families.  [default: all]")
@click.option("--dtypes", multiple=True, metavar="A,B", help="[default: all]")
@click.option("--kinds", multiple=True, metavar="A,B", default=["all"], help="[default: all]")
@click.option("--depth", type=click.Choice(["quick", "standard", "deep"]), default="standard")
@click.option("--variant", "variants", multiple=True, metavar="A,B", help="A column for each.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Processes.  [default: cores, up to 4]")
@click.option("--json", "json_file", type=_FILE, help="Write every cell, and the whole registry.")
def command(
    reports: tuple[Path, ...], variants: tuple[str, ...], json_file: Path | None, **options: Any
) -> None:
    """Show each op, dtype and kind as conformant, failing, fallback or missing.

    Runs the suite on --backend, or reads REPORTS of `conform`, a column for each. Given both, it
    reads only the kernel registry from the backend.
    """
    from kernelgate_conformance.coverage import to_json, to_text
    from kernelgate_conformance.errors import SuiteError
    from kernelgate_conformance.surveying import from_reports, from_runs

    if not reports and not options["backend"]:
        raise click.UsageError("give --backend, or the reports to read")
    narrowed = options["ops"] or options["dtypes"] or options["kinds"] != ("all",)
    if reports and (variants or narrowed):
        raise click.UsageError("--ops, --dtypes, --kinds and --variant apply to a run, not REPORTS")
    try:
        if reports:
            columns = from_reports(reports, options["backend"], options["python"])
        else:
            columns = from_runs(variants, **options)
        click.echo(to_text(columns))
        if json_file:
            json_file.write_text(json.dumps(to_json(columns)) + "\n", encoding="utf-8")
    except (SuiteError, OSError) as error:
        raise CannotRun(str(error)) from error
