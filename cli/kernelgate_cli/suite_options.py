"""What the suite's commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun

FILE = click.Path(dir_okay=False, path_type=Path)

backend = click.option(
    "--backend", required=True, metavar="FRAMEWORK:DEVICE", help="Such as paddle:cpu."
)
python = click.option("--python", metavar="PATH", help="The interpreter that has the framework.")
ops = click.option("--ops", multiple=True, metavar="A,B", help="Ops or families.  [default: all]")
dtypes = click.option(
    "--dtypes", multiple=True, metavar="A,B", help="Such as float32,int64.  [default: all]"
)
depth = click.option(
    "--depth",
    type=click.Choice(["quick", "standard", "deep"]),
    default="standard",
    show_default=True,
    help="How many cases.",
)
calls = click.option(
    "--calls",
    metavar="FILE",
    help='A recording, traced lines or "examples", in place of the suite\'s own cases.',
)
variant = click.option("--variant", metavar="NAME", help="Run the backend under a named setting.")
profile = click.option(
    "--profile",
    type=click.Choice(["strict", "relaxed"]),
    help="Overrides the relaxations that the backend declares.",
)
jobs = click.option(
    "--jobs", type=click.IntRange(1, 256), help="Processes.  [default: cores, up to 4]"
)


@contextmanager
def plain_errors() -> Iterator[None]:
    from kernelgate_conformance.errors import SuiteError

    try:
        yield
    except BrokenPipeError:  # Click ends quietly, as `| head` expects.
        raise
    except (SuiteError, OSError) as error:
        raise CannotRun(str(error)) from error
