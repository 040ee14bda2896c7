"""`kernelgate coverage`: which ops a backend has, and which of them conform."""

import json
from pathlib import Path
from typing import Any

import click

from kernelgate_cli import suite_options as shared


@click.command()
@click.argument("reports", nargs=-1, type=shared.FILE)
@click.option("--backend", metavar="FRAMEWORK:DEVICE", help="Run the suite there.")
@shared.python
@shared.calls
@shared.ops
@shared.dtypes
@click.option(
    "--kinds",
    multiple=True,
    metavar="A,B",
    default=["all"],
    help="Such as forward,gradient.  [default: all]",
)
@shared.depth
@click.option("--variant", "variants", multiple=True, metavar="A,B", help="A column for each.")
@shared.jobs
@click.option(
    "--json", "json_file", type=shared.FILE, help="Write every cell, and the whole registry."
)
def command(
    reports: tuple[Path, ...], variants: tuple[str, ...], json_file: Path | None, **options: Any
) -> None:
    """Show each op, dtype and kind as conformant, failing, fallback or missing.

    Runs the suite on --backend, or reads REPORTS of `conform`, a column for each. Given both, it
    reads only the kernel registry from the backend.
    """
    from kernelgate_conformance.commands.coverage import to_json, to_text
    from kernelgate_conformance.commands.coverage_scan import from_reports, from_runs

    if not reports and not options["backend"]:
        raise click.UsageError("give --backend, or the reports to read")
    narrowed = options["ops"] or options["dtypes"] or options["kinds"] != ("all",)
    if reports and (variants or narrowed or options["calls"]):
        named = "--calls, --ops, --dtypes, --kinds and --variant"
        raise click.UsageError(f"{named} apply to a run, not REPORTS")
    with shared.plain_errors():
        if reports:
            columns = from_reports(reports, options["backend"], options["python"])
        else:
            columns = from_runs(variants, **options)
        click.echo(to_text(columns))
        if json_file:
            json_file.write_text(json.dumps(to_json(columns)) + "\n", encoding="utf-8")
