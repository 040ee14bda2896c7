from pathlib import Path

import click

from kernelgate_cli.home import home_option, service_at
from kernelgate_cli.listing import json_option, show


@click.command()
@click.option("--actor", help="Only this person's actions.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**6),
    default=100,
    show_default=True,
    help="The most to list.",
)
@home_option
@json_option
def command(actor: str | None, limit: int, home: Path, as_json: bool) -> None:
    """Show who did what, newest first."""
    from kernelgate_service.core.audit import recent

    with service_at(home) as service, service.database.read() as session:
        show(recent(session, limit, actor), as_json, "Nothing is recorded.")
