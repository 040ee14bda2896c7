from contextlib import closing
from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import home_option, operator, plain_errors


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@home_option
def command(folder: Path, home: Path) -> None:
    """Fill a new home and an empty database from a backup."""
    from kernelgate_service.core.audit import record
    from kernelgate_service.operations.backup import restore
    from kernelgate_service.operations.configuration import load_settings
    from kernelgate_service.operations.hosting.opening import connect

    with plain_errors():
        service = connect(home, load_settings(home))
        with closing(service.database):
            try:
                restore(service, folder)
            except OSError as error:
                raise CannotRun(f"could not restore: {error}") from None
            with service.database.write() as session:
                record(session, operator(), "restore", str(folder))
    click.echo(f"Restored into {home}.")
