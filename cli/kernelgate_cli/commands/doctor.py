import sys
from pathlib import Path

import click

from kernelgate_cli.home import home_option

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@home_option
def command(home: Path) -> None:
    """Check credentials, permissions, git access, the database, the broker and pools.

    Exits 1 if it finds a problem. Warnings alone do not fail it.
    """
    from kernelgate_service.doctor.examination import examine

    problems = 0
    for finding in examine(home):
        problems += finding.level == "problem"
        level = click.style(finding.level.ljust(7), fg=_COLOURS[finding.level])
        click.echo(f"{level}  {finding.subject}: {finding.text}")
    sys.exit(1 if problems else 0)
