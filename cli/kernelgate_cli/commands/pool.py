from pathlib import Path

import click

from kernelgate_cli.errors import CannotRun
from kernelgate_cli.home import home_option, operator, service_at
from kernelgate_cli.listing import json_option, show


@click.group()
def command() -> None:
    """Add and list pools, and drain their workers."""


@command.command()
@click.argument("names", nargs=-1, required=True)
@home_option
def add(names: tuple[str, ...], home: Path) -> None:
    """Add pools that pipelines may name."""
    from kernelgate_service.core.audit import record
    from kernelgate_service.runs.fleet.pools import add_pool

    with service_at(home) as service, service.database.write() as session:
        added = [name for name in names if add_pool(session, name)]
        for name in added:
            record(session, operator(), "add pool", name)
    for name in names:
        click.echo(f"Added pool {name}." if name in added else f"Pool {name} is there already.")


@command.command("list")
@home_option
@json_option
def list_pools(home: Path, as_json: bool) -> None:
    """List pools, with their usable cards and queues."""
    from kernelgate_service.runs.fleet.pools import known_pools
    from kernelgate_service.runs.fleet.workers import usable_devices
    from kernelgate_service.scheduling.queue import queued_counts

    with service_at(home) as service, service.database.read() as session:
        usable, queued = usable_devices(session), queued_counts(session)
        rows = [
            {"name": name, "queued": queued.get(name, 0), "cards": sorted(usable[name])}
            for name in sorted(known_pools(session, service.settings))
        ]
    show(rows, as_json, "No pools yet: `kernelgate pool add NAME` makes one.")


@command.command()
@click.argument("pool")
@click.argument("worker")
@click.option("--undo", is_flag=True, help="Let it take jobs again.")
@home_option
def drain(pool: str, worker: str, undo: bool, home: Path) -> None:
    """Let a worker finish its jobs and give it no more."""
    from kernelgate_service.runs.fleet.workers import set_draining, workers_of

    with service_at(home) as service, service.database.write() as session:
        serving = workers_of(session, pool)
        named = [candidate for candidate in serving if candidate.name == worker]
        if not named:
            known = ", ".join(sorted({candidate.name for candidate in serving})) or "none"
            raise CannotRun(f"pool {pool} has no worker {worker!r}; its workers: {known}")
        for candidate in named:
            set_draining(session, candidate, not undo, operator())
    click.echo(f"{worker} takes jobs again." if undo else f"{worker} takes no new jobs.")
