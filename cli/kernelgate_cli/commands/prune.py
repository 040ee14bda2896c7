from pathlib import Path

import click

from kernelgate_cli.home import home_option, operator, service_at


@click.command()
@home_option
def command(home: Path) -> None:
    """Delete what is past its retention now. The scheduler does this hourly."""
    from kernelgate_service.core.audit import record
    from kernelgate_service.operations.pruning import prune

    with service_at(home) as service, service.database.exclusive("pruning", wait=True):
        pruned = prune(service)
        summary = (
            f"{pruned.runs} runs, {pruned.artifacts} artifacts and {pruned.blobs} stored files"
        )
        with service.database.write() as session:
            record(session, operator(), "prune", summary)
    click.echo(f"Deleted {summary}.")
