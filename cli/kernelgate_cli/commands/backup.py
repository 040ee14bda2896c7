from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import home_option, operator, service_at


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@home_option
def command(folder: Path, home: Path) -> None:
    """Copy all data into a new folder, while the service runs."""
    from kernelgate_service.core.audit import record
    from kernelgate_service.operations.backup import back_up

    if not home.is_dir():
        raise CannotRun(f"there is no home at {home}")
    with service_at(home) as service:
        try:
            back_up(service, folder)
        except OSError as error:
            raise CannotRun(f"the backup is not complete: {error}") from None
        with service.database.write() as session:
            record(session, operator(), "back up", str(folder))
    click.echo(f"Backed up to {folder}. Keep kernelgate.toml and its key files separately.")
