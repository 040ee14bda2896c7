"""`kernelgate conform`: judge a backend's kernels."""

from pathlib import Path
from typing import Any

import click

from kernelgate_cli.errors import CannotRun

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--backend", required=True, metavar="FRAMEWORK:DEVICE", help="Such as paddle:cpu.")
@click.option("--python", metavar="PATH", help="The interpreter that has the framework.")
@click.option("--ops", multiple=True, metavar="A,B", help="Ops or families.  [default: all]")
@click.option("--dtypes", multiple=True, metavar="A,B", help="[default: all]")
@click.option("--kinds", multiple=True, metavar="A,B", help='Kinds, or "all".  [default: forward]')
@click.option("--depth", type=click.Choice(["quick", "standard", "deep"]), default="standard")
@click.option("--seed", type=click.IntRange(0, 2**62), default=0, show_default=True)
@click.option("--variant", metavar="NAME", help="Run the backend under a named setting.")
@click.option(
    "--profile",
    type=click.Choice(["strict", "relaxed"]),
    help="Overrides the relaxations that the backend declares.",
)
@click.option("--against", metavar="FRAMEWORK:DEVICE", help="Try each failure there too.")
@click.option("--expectations", metavar="FILE", help='Known failures: a file, folder or "shipped".')
@click.option(
    "--tightened-by",
    type=click.Path(path_type=Path),
    help="Excuse a case only if this file does too. A missing file excuses nothing.",
)
@click.option("--update-expectations", is_flag=True, help="Rewrite that file to fit this run.")
@click.option("--shard", metavar="I/N", help="Run the I-th of N parts, counting from 1.")
@click.option("--cases-from", type=_FILE, help="Run only these case ids, one a line.")
@click.option("--exclude-from", type=_FILE, help="Leave out these case ids, one a line.")
@click.option("--json", "json_file", type=_FILE, help="Write every case's result.")
@click.option("--junit", type=_FILE, help="Write JUnit XML.")
@click.option("--html", type=_FILE, help="Write a one-file report.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Processes.  [default: cores, up to 4]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=30,
    show_default=True,
    help="Seconds that one case may take.",
)
def command(**options: Any) -> None:
    """Judge a backend's kernels against exact results.

    Exits 0 with no unexpected result, 1 with any, and 2 if it could not run.
    """
    from kernelgate_conformance.conform import Options, conform
    from kernelgate_conformance.errors import SuiteError

    try:
        report = conform(Options(**options))
    except SuiteError as error:
        raise CannotRun(str(error)) from error
    raise SystemExit(1 if report.unexpected else 0)
