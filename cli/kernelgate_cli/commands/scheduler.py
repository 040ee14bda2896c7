from pathlib import Path

import click

from kernelgate_cli.home import home_option, log_format_option, plain_errors

_PULSE_SECONDS = 5


@click.command()
@home_option
@click.option(
    "--pulse-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Touched every {_PULSE_SECONDS} s while the database answers, for a health check.",
)
@log_format_option
def command(home: Path, pulse_file: Path | None, log_format: str) -> None:
    """Do the background work. A second one is a standby."""
    from sqlalchemy import select

    from kernelgate_cli import logs
    from kernelgate_service.background_tasks import scheduler_tasks
    from kernelgate_service.core import background
    from kernelgate_service.operations.hosting import server
    from kernelgate_service.operations.hosting.opening import opened

    logs.configure(log_format)
    stop = server.stop_signal()
    with plain_errors(), opened(home, migrate=False) as service:

        def pulse() -> None:
            if pulse_file:
                with service.database.read() as session:
                    session.execute(select(1))
                pulse_file.touch()

        pulsing = background.BackgroundTask("pulse", _PULSE_SECONDS, pulse, exclusive=False)
        with background.running(service.database, [*scheduler_tasks(service), pulsing]):
            stop.wait()
