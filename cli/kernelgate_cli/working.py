"""A service process that serves no HTTP: the scheduler, or a task worker."""

from collections.abc import Collection
from pathlib import Path

import click

from kernelgate_cli.home import plain_errors

_PULSE_SECONDS = 5

pulse_option = click.option(
    "--pulse-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Touched every {_PULSE_SECONDS} s while the database answers, for a health check.",
)


def work(
    home: Path,
    pulse_file: Path | None,
    log_format: str,
    *,
    scheduling: bool,
    queues: Collection[str] | None,
) -> None:
    """Until it is told to stop. With None for `queues`, it works on them all."""
    from sqlalchemy import select

    from kernelgate_cli import logs
    from kernelgate_service import background_tasks
    from kernelgate_service.core.background import BackgroundTask
    from kernelgate_service.core.tasks import Queue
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

        loops = [BackgroundTask("pulse", _PULSE_SECONDS, pulse, exclusive=False)]
        loops += background_tasks.scheduler_tasks(service) if scheduling else []
        chosen = [queue for queue in Queue if queues is None or queue in queues]
        with background_tasks.running(service, loops, enqueuing=scheduling, queues=chosen):
            server.share_the_interpreter()
            stop.wait()
