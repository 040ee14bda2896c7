import sys
from pathlib import Path

import click

from kernelgate_cli.home import home_option
from kernelgate_cli.listing import json_option, show

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@home_option
@json_option
def command(home: Path, as_json: bool) -> None:
    """Check credentials, permissions, git access, the database, the broker and pools.

    Exits 1 if it finds a problem. Warnings alone do not fail it.
    """
    from kernelgate_service.operations.doctor.examination import examine

    findings = []
    for finding in examine(home):
        findings.append(vars(finding))
        if not as_json:  # As they come, since a check may wait on the network.
            level = click.style(finding.level.ljust(7), fg=_COLOURS[finding.level])
            click.echo(f"{level}  {finding.subject}: {finding.text}")
    if as_json:
        show(findings, as_json, "")
    sys.exit(int(any(finding["level"] == "problem" for finding in findings)))
