from pathlib import Path

import click

from kernelgate_cli.home import (
    home_option,
    host_option,
    log_format_option,
    plain_errors,
    port_option,
)


@click.command()
@home_option
@host_option
@port_option
@click.option(
    "--workers",
    type=click.IntRange(0, 256),
    default=1,
    show_default=True,
    help="Local workers. Each serves every pool of [local] pools.",
)
@log_format_option
def command(home: Path, host: str, port: int, workers: int, log_format: str) -> None:
    """Run the service, its scheduler and local workers."""
    from kernelgate_cli import embedded, logs
    from kernelgate_service.operations.hosting import server

    logs.configure(log_format)
    stop = server.stop_signal()
    running = embedded.running(home, host, port, workers, ["--log-format", log_format])
    with plain_errors(), running as (service, url):
        pools = ", ".join(service.settings.local.pools) or "none"
        click.echo(f"kernelgate is up at {url} (local workers: {workers}; their pools: {pools})")
        stop.wait()
