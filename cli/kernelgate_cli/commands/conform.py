"""`kernelgate conform`: judge a backend's kernels."""

from pathlib import Path
from typing import Any

import click

from kernelgate_cli import suite_options as shared


@click.command()
@shared.backend
@shared.python
@shared.calls
@shared.ops
@shared.dtypes
@click.option(
    "--kinds",
    multiple=True,
    metavar="A,B",
    help='Kinds, or "all".  [default: forward; with --calls, gradient too]',
)
@shared.depth
@click.option(
    "--seed",
    type=click.IntRange(0, 2**62),
    default=0,
    show_default=True,
    help="Changes the values, and not which cases there are.",
)
@shared.variant
@shared.profile
@click.option("--against", metavar="FRAMEWORK:DEVICE", help="Try each failure there too.")
@click.option("--expectations", metavar="FILE", help='Known failures: a file, folder or "shipped".')
@click.option(
    "--tightened-by",
    type=click.Path(path_type=Path),
    help="Excuse a case only if this file does too. A missing file excuses nothing.",
)
@click.option("--update-expectations", is_flag=True, help="Rewrite that file to fit this run.")
@click.option("--shard", metavar="I/N", help="Run the I-th of N parts, counting from 1.")
@click.option("--cases-from", type=shared.FILE, help="Run only these case ids, one a line.")
@click.option("--exclude-from", type=shared.FILE, help="Leave out these case ids, one a line.")
@click.option("--json", "json_file", type=shared.FILE, help="Write every case's result.")
@click.option("--junit", type=shared.FILE, help="Write JUnit XML.")
@click.option("--html", type=shared.FILE, help="Write a one-file report.")
@shared.jobs
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=30,
    show_default=True,
    help="Seconds that one case may take.",
)
@click.option(
    "--cache/--no-cache",
    default=True,
    help="Reuse inputs, and verdicts on identical outputs.  [default: on, unless CI is set]",
)
def command(**options: Any) -> None:
    """Judge a backend's kernels against exact results.

    Exits 0 with no unexpected result, 1 with any, and 2 if it could not run.
    """
    from kernelgate_conformance.commands.conform import Options, conform

    with shared.plain_errors():
        report = conform(Options(**options))
    raise SystemExit(1 if report.unexpected else 0)
