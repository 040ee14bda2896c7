import sys
from pathlib import Path

import click

from kernelgate_cli.home import home_option
from kernelgate_cli.listing import json_option, show_findings


@click.command()
@home_option
@json_option
def command(home: Path, as_json: bool) -> None:
    """Check credentials, permissions, git access, the database, the broker and pools.

    Exits 1 if it finds a problem. Warnings alone do not fail it.
    """
    from kernelgate_service.operations.doctor.examination import examine

    sys.exit(show_findings(examine(home), as_json))
