from pathlib import Path

import click

from kernelgate_cli.home import home_option, plain_errors


@click.command()
@home_option
def command(home: Path) -> None:
    """Create the database's tables, or bring them up to date."""
    from kernelgate_service.operations.hosting.opening import opened

    with plain_errors(), opened(home, migrate=True):
        click.echo("The database is up to date.")
