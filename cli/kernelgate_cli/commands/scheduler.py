from pathlib import Path

import click

from kernelgate_cli.home import home_option, log_format_option
from kernelgate_cli.working import pulse_option, work


@click.command()
@home_option
@click.option("--no-tasks", is_flag=True, help="Leave the Celery tasks to `kernelgate tasks`.")
@pulse_option
@log_format_option
def command(home: Path, no_tasks: bool, pulse_file: Path | None, log_format: str) -> None:
    """Do the background work. A second one shares the tasks, and stands by for the rest."""
    work(home, pulse_file, log_format, scheduling=True, queues=[] if no_tasks else None)
