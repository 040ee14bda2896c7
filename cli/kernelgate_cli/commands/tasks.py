from pathlib import Path

import click

from kernelgate_cli.home import home_option, log_format_option
from kernelgate_cli.working import pulse_option, work


@click.command()
@home_option
@click.option(
    "--queue",
    "queues",
    multiple=True,
    type=click.Choice(["events", "git", "upkeep", "reports"]),
    help="A queue to work on.  [default: all]",
)
@pulse_option
@log_format_option
def command(home: Path, queues: tuple[str, ...], pulse_file: Path | None, log_format: str) -> None:
    """Fetch, merge, read reports and judge. Run any number, beside `scheduler`."""
    work(home, pulse_file, log_format, scheduling=False, queues=queues or None)
